#pragma once

#include <string>
#include <vector>

#include "sinks/postgres/session.hpp"

namespace rowtide::postgres {

/// The statements that give the target these tables. Unless `dry_run`, runs them in one transaction.
std::vector<std::string> migrate(Session& session, const std::vector<RelationPtr>& relations, bool dry_run);

}  // namespace rowtide::postgres

#pragma once

#include <string>
#include <vector>

#include "catalog/finding.hpp"
#include "config/plan.hpp"

namespace rowtide::postgres {

/// Checks the connection, the privileges and whose the tables are. Writes nothing.
Findings diagnose(const Plan& plan, const std::string& source_identity, const std::vector<RelationPtr>& tables);

}  // namespace rowtide::postgres

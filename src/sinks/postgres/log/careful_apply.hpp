#pragma once

#include <span>

#include "sinks/postgres/log/log_table.hpp"

namespace rowtide::postgres {

/// For changes of which the target refuses some: lands all that it can, and puts the rest in quarantine.
void apply_carefully(Session& session, std::span<const LogChange> changes);

}  // namespace rowtide::postgres

#pragma once

#include <map>
#include <span>
#include <string>

#include "observe/metrics.hpp"
#include "sinks/postgres/stage.hpp"

namespace rowtide::postgres {

/// Moves the rows of closed stages into their tables, and those that the target refuses into quarantine.
/// Returns what it did, by table.
std::map<std::string, RowCounts> apply_stages(Session& session, std::span<Stage* const> stages);

}  // namespace rowtide::postgres

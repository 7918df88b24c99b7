#pragma once

#include <span>

#include "sinks/postgres/log/log_table.hpp"

namespace rowtide::postgres {

/// Applies what fold() gave: deletes and updates by one statement each, and inserts by COPY.
/// Returns false, with nothing applied, if the target or a type refuses any row.
bool apply_as_sets(Session& session, LogTable& table, std::span<const RowChange> net, const RowBatch& all);

}  // namespace rowtide::postgres

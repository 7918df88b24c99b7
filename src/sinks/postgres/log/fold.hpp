#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sinks/postgres/log/log_table.hpp"

namespace rowtide::postgres {

/// The net effect of one table's changes: one for each key, or with no key, only inserts and deletes of rows that do
/// not cancel out. Each has only the values of its row(). Nothing if the effect cannot be told from the changes alone.
std::optional<std::vector<RowChange>> fold(const LogTable& table, std::span<const RowChange> changes);

}  // namespace rowtide::postgres

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

/// The statements that give the target the schemas and types that a table needs, as far as it lacks them.
std::vector<std::string> prerequisites(pg::Connection& connection, const Table& table);

/// One of the table's enums whose labels the target has in another order, which no ALTER TYPE can change.
std::optional<UserType> find_reordered_enum(pg::Connection& connection, const Table& table);
/// In a transaction of its own, creates the enum again and converts every column to it. A label that only the target
/// has is kept, at the end, if a row still has it.
void replace_enum(pg::Connection& connection, UserType type);

}  // namespace rowtide::postgres

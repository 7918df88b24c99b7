#pragma once

#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

/// Lets a table that rowtide made inherit from the copies of its parents, as far as they exist and their columns agree,
/// and from no others. Returns whether anything had to be tried.
bool follow_inheritance(pg::Connection& connection, const Plan& plan, const Table& table);

}  // namespace rowtide::postgres

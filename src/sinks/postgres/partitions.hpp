// Partitions of a table that the user has partitioned in the target too.
#pragma once

#include "pg/connection.hpp"
#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

/// Makes, attaches and detaches partitions as the source has. Returns whether there was anything to do.
bool follow_partitions(pg::Connection& connection, const Table& table);

}  // namespace rowtide::postgres

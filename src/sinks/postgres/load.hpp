#pragma once

#include <memory>

#include "pipeline/sink.hpp"
#include "sinks/postgres/session.hpp"

namespace rowtide::postgres {

/// Whether rows may be copied straight into the table, with no comparison and in any order.
bool can_load(Session& session, Table& table);

/// The session's connection is in use until the load is suspended, finished or destroyed.
std::unique_ptr<TableLoad> start_load(Session& session, const TableHeader& header, const Position& position);
/// Empties a table whose load has left a key that is too large for an index. The rows then come as inserts, which the
/// target rejects one by one. Part of the open transaction.
void discard_unindexable_load(Session& session, Table& table);

}  // namespace rowtide::postgres

#pragma once

#include <functional>

#include "pg/connection.hpp"
#include "sources/postgres/followed_table.hpp"
#include "sources/postgres/row_mapper.hpp"

namespace rowtide::pgsource {

/// Is given each batch of inserts, with the place of its last row, and how much of the table that is if known.
using BatchConsumer =
    std::function<void(const RowBatch& inserts, const Leaf& leaf, const std::string& row, std::optional<double> share)>;

/// Reads the rows that the connection's snapshot shows, in the order in which they are stored. If `after` names one of
/// the table's leaves, it starts after that row. `lookup` may use the same connection.
void read_table(pg::Connection& connection, const SourceTable& table, const Projection& projection,
                const pgoutput::TypeLookup& lookup, const SnapshotCursor& after, const BatchConsumer& consume);

}  // namespace rowtide::pgsource

// One moment of the source, and where it lies in the stream.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "pg/connection.hpp"
#include "rowtide/pgoutput/client.hpp"
#include "sources/postgres/source_table.hpp"

namespace rowtide::pgsource {

/// Which transactions a snapshot shows.
struct Horizon {
  /// All of them end before this. So may some that it does not show.
  Lsn end{};
  Xid next{};
  std::vector<Xid> running;

  /// For a transaction that commits before `end`.
  [[nodiscard]] bool shows(Xid transaction) const;
};

/// Opens a transaction on the moment at which a new slot starts.
Horizon begin_slot_snapshot(pg::Connection& connection, const pgoutput::SlotStart& slot);

/// Keeps the tables from being truncated or rewritten for the rest of that transaction. Returns the leaves for which it
/// is too late: to an older snapshot they look empty.
std::set<Oid> hold_tables(pg::Connection& connection, const std::vector<const SourceTable*>& tables);

/// Opens a transaction on the present, in which `tables` cannot be truncated or rewritten. It shows every one of
/// `streamed`: a commit is sent a moment before others can see it. Its `end` is left to the caller.
Horizon begin_snapshot(pg::Connection& connection, const std::vector<const SourceTable*>& tables,
                       std::span<const Xid> streamed);

/// Waits for the transactions that are writing to these tables. Rows that they wrote before the tables were published
/// are not streamed, so a snapshot has to show them.
void wait_for_writers(pg::Connection& connection, const std::vector<const SourceTable*>& tables);

}  // namespace rowtide::pgsource

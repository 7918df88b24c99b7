#include "sources/postgres/snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/text.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::pgsource {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

std::string lock_statements(const std::vector<const SourceTable*>& tables) {
  std::string locks;
  for (const SourceTable* table : tables) {
    for (const Leaf& leaf : table->leaves) locks += fmt::format("LOCK ONLY {} IN ACCESS SHARE MODE;", leaf.sql);
  }
  return locks;
}

}  // namespace

bool Horizon::shows(Xid transaction) const {
  // Ids wrap around, but those in use are never half of the circle apart.
  const auto distance =
      static_cast<std::int32_t>(static_cast<std::uint32_t>(transaction) - static_cast<std::uint32_t>(next));
  return distance < 0 && !std::ranges::contains(running, transaction);
}

Horizon begin_slot_snapshot(pg::Connection& connection, const pgoutput::SlotStart& slot) {
  connection.execute(fmt::format("{}; SET TRANSACTION SNAPSHOT {}", begin, pg::quote_literal(slot.snapshot)));
  return {.end = slot.position};
}

std::set<Oid> hold_tables(pg::Connection& connection, const std::vector<const SourceTable*>& tables) {
  // The function gives the present file, and the column that of the snapshot.
  std::set<Oid> rewritten;
  for (const pg::ResultRow& row : connection.execute(
           lock_statements(tables) +
           "SELECT oid FROM pg_class WHERE relkind = 'r' AND relfilenode NOT IN (0, pg_relation_filenode(oid))")) {
    rewritten.insert(row.oid(0));
  }
  return rewritten;
}

Horizon begin_snapshot(pg::Connection& connection, const std::vector<const SourceTable*>& tables,
                       std::span<const Xid> streamed) {
  const std::string locks = lock_statements(tables);
  for (;; pause_for(10ms)) {
    const pg::Result ids =
        connection.execute(fmt::format("{}; {} SELECT pg_snapshot_xmax(s)::xid, (SELECT json_agg(x::xid::text) FROM "
                                       "pg_snapshot_xip(s) x) FROM pg_current_snapshot() s",
                                       begin, locks));
    Horizon horizon{.next = Xid{ids.front().oid(0)}};
    for (const std::string& id : ids.front().texts(1))
      horizon.running.push_back(Xid{parse_number<std::uint32_t>(id).value_or(0)});
    if (std::ranges::all_of(streamed, [&](Xid id) { return id == Xid{} || horizon.shows(id); })) return horizon;
    connection.execute("ROLLBACK");
  }
}

void wait_for_writers(pg::Connection& connection, const std::vector<const SourceTable*>& tables) {
  std::vector<Oid> leaves;
  for (const SourceTable* table : tables) {
    for (const Leaf& leaf : table->leaves) leaves.push_back(leaf.id);
  }
  const std::string writers = fmt::format(
      "SELECT array_agg(DISTINCT virtualtransaction), min(pid) FROM pg_locks WHERE mode = 'RowExclusiveLock' AND "
      "granted AND "
      "database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = ANY ('{{{}}}')",
      fmt::join(leaves, ","));
  pg::Result left = connection.execute(writers);
  for (int waits = 1; !left.front().is_null(0); ++waits) {
    if (waits == 100)
      log::info("waiting for a transaction in the source (process {}) that writes to a new table",
                left.front().text(1));
    pause_for(20ms);
    left = connection.query(writers + " AND virtualtransaction = ANY ($1)", {left.front().text(0)});
  }
}

}  // namespace rowtide::pgsource

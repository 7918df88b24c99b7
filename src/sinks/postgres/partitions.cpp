#include "sinks/postgres/partitions.hpp"

#include <fmt/core.h>

#include "observe/log.hpp"

namespace rowtide::postgres {
namespace {

/// Only under a parent that is divided as the source's is. A table of that name is taken only if rowtide has filled it.
constexpr const char* select_missing = R"(
  SELECT c.oid IS NOT NULL FROM pg_class parent LEFT JOIN pg_class c ON c.oid = to_regclass($1)
  WHERE parent.oid = to_regclass($2) AND pg_get_partkeydef(parent.oid) = $3
    AND (c.oid IS NULL OR NOT c.relispartition AND c.oid IN (SELECT relation FROM rowtide.tables)))";

bool provide(pg::Connection& connection, const Partition& partition) {
  const pg::Result missing = connection.query(select_missing, {partition.name, partition.parent, partition.parent_key});
  if (missing.empty()) return false;
  const std::string statement =
      missing.front().flag(0)
          ? fmt::format("ALTER TABLE {} ATTACH PARTITION {} {}", partition.parent, partition.name, partition.bound)
          : fmt::format("CREATE TABLE {} PARTITION OF {} {}{}", partition.name, partition.parent, partition.bound,
                        partition.key.empty() ? "" : " PARTITION BY " + partition.key);
  try {
    connection.execute(fmt::format("SAVEPOINT partition; {}; RELEASE partition", statement));
  } catch (const pg::ServerError& error) {
    if (error.kind() == ErrorKind::transient) throw;
    // Another of the target's partitions may well take those rows.
    connection.execute("ROLLBACK TO partition; RELEASE partition");
    log::info("the target goes without the partition {}: {}", partition.name, error.what());
    return false;
  }
  log::info("added the partition {}", partition.name);
  return true;
}

}  // namespace

bool follow_partitions(pg::Connection& connection, const Table& table) {
  if (table.left_its_root) {
    const pg::Result parent =
        connection.query("SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = to_regclass($1)", {table.sql});
    connection.execute(fmt::format("ALTER TABLE {} DETACH PARTITION {}", parent.front().text(0), table.sql));
  }
  bool changed = table.left_its_root;
  // Again, as a partition may be listed before its parent.
  for (bool added = table.existing().is_partitioned; added; changed = changed || added) {
    added = false;
    for (const Partition& partition : table.relation->partitions) added = provide(connection, partition) || added;
  }
  return changed;
}

}  // namespace rowtide::postgres

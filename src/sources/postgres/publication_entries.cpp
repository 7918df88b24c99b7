#include "sources/postgres/publication_entries.hpp"

#include <fmt/core.h>

namespace rowtide::pgsource {
namespace {

constexpr const char* select_plain_entries =
    "SELECT prrelid, oid || ':' || xmin, true, NULL, NULL FROM pg_publication_rel WHERE prpubid = $1";

// SET SCHEMA updates the table's row in pg_depend, so a table that leaves a schema and returns has a new version.
constexpr const char* select_filtered_entries = R"(
  SELECT prrelid, oid || ':' || xmin, true, pg_get_expr(prqual, prrelid),
    (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY (prattrs))
  FROM pg_publication_rel WHERE prpubid = $1
  UNION ALL
  SELECT objid, n.oid || ':' || d.xmin, false, NULL, NULL FROM pg_publication_namespace n JOIN pg_depend d ON refobjid = pnnspid
  WHERE pnpubid = $1 AND refclassid = 'pg_namespace'::regclass AND classid = 'pg_class'::regclass)";

}  // namespace

std::vector<const PublicationEntry*> PublicationEntries::find_entries(Oid table) const {
  if (all_tables) return {&*all_tables};
  std::vector<const PublicationEntry*> entries;
  for (auto [entry, end] = by_table.equal_range(table); entry != end; ++entry) entries.push_back(&entry->second);
  return entries;
}

PublicationEntries read_publication_entries(pg::Connection& connection, const std::string& publication) {
  const pg::Result result = connection.query(
      "SELECT oid, xmin, puballtables, pubviaroot, pubtruncate FROM pg_publication WHERE pubname = $1", {publication});
  if (result.empty()) return {};
  const pg::ResultRow& options = result.front();
  const CatalogVersion version = fmt::format("{}:{}", options.text(0), options.text(1));
  PublicationEntries entries{.via_root = options.flag(3), .publishes_truncate = options.flag(4)};
  if (options.flag(2)) entries.all_tables = {.version = version};
  for (const pg::ResultRow& row : connection.query(
           has_schema_publications(connection) ? select_filtered_entries : select_plain_entries, {options.text(0)})) {
    entries.by_table.emplace(row.oid(0),
                             PublicationEntry{version + ' ' + row.text(1), row.flag(2), row.text(3), row.texts(4)});
  }
  return entries;
}

bool has_schema_publications(const pg::Connection& connection) { return PQserverVersion(connection.get()) >= 150'000; }

}  // namespace rowtide::pgsource

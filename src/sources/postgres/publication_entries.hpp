// What a publication covers, read from its catalogs. The view pg_publication_tables has no row versions, and ignores
// the transaction's snapshot.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pg/connection.hpp"
#include "sources/postgres/source_table.hpp"

namespace rowtide::pgsource {

struct PublicationEntry {
  /// Includes the version of the publication's own row, which holds its options.
  CatalogVersion version;
  /// False for FOR ALL TABLES and FOR TABLES IN SCHEMA.
  bool names_table = false;
  std::string row_filter;
  /// Empty if the entry has no column list.
  std::vector<std::string> columns;
};

struct PublicationEntries {
  bool via_root = false;
  bool publishes_truncate = true;
  std::optional<PublicationEntry> all_tables;
  std::multimap<Oid, PublicationEntry> by_table;

  /// The entries that cover `table` itself, not through an ancestor.
  [[nodiscard]] std::vector<const PublicationEntry*> find_entries(Oid table) const;
};

/// Has no entries if the publication does not exist.
PublicationEntries read_publication_entries(pg::Connection& connection, const std::string& publication);

/// PostgreSQL 15 added these, together with row filters and column lists.
bool has_schema_publications(const pg::Connection& connection);

}  // namespace rowtide::pgsource

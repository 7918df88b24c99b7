// Tables as the source's catalog describes them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rowtide/pgoutput/types.hpp"
#include "rowtide/relation.hpp"

namespace rowtide::pgsource {

using pgoutput::Oid;

/// Object ids and row versions (`xmin`) of catalog rows, as text. Any update of those rows changes it, even one that
/// restores their earlier values.
using CatalogVersion = std::string;

/// A table that has rows of its own: a plain one, or a partition at the bottom of its tree.
struct Leaf {
  Oid id = 0;
  /// The quoted, qualified name.
  std::string sql;
  /// Changes when the table is rewritten or truncated.
  Oid filenode = 0;
  /// It was made as a partition of its root, and so has had no rows that were not the root's.
  bool born_in_place = false;
  /// Its updates and deletes say which row they mean. If not, publishing it would make them fail.
  bool has_identity = false;
  bool published = false;
  bool is_logged = true;
  /// Zero if it has none. A rewrite by ALTER TABLE replaces it; TRUNCATE, VACUUM FULL and CLUSTER do not.
  Oid toast_table = 0;
  /// The key's constraint, which REINDEX CONCURRENTLY keeps, or else its index.
  Oid key_object = 0;
  /// Of the pg_inherits rows between it and its root.
  CatalogVersion attachment;
  /// One for each publication entry that covers it: its own, an ancestor's, a schema's or FOR ALL TABLES. Empty in
  /// the metadata of a release that stored no versions.
  std::vector<CatalogVersion> memberships;
  /// The one of `memberships` that names this very table. The server refuses SET UNLOGGED while it exists.
  CatalogVersion direct_membership;
  /// From a publication that the user made.
  std::string row_filter;
  bool has_root_column_order = true;

  friend bool operator==(const Leaf&, const Leaf&) = default;
};

struct ColumnFacts {
  Oid type = 0;
  /// Changes with every ALTER of the column.
  std::int64_t version = 0;

  friend bool operator==(const ColumnFacts&, const ColumnFacts&) = default;
};

/// For an enum, the version of each label. A composite type has one entry, with an empty key, for all attributes.
using TypeVersion = std::map<std::string, CatalogVersion>;

/// The attribute number of `tableoid`. rowtide adds that column to a key that is unique only within each partition.
constexpr int partition_column_number = -6;

/// A plain table, or the root of a tree of partitions.
struct SourceTable {
  /// The key is the replica identity; under a full identity, the primary key if there is one.
  Relation relation;
  /// One for each column of the relation.
  std::vector<ColumnFacts> facts;
  /// The highest number that a column ever had.
  int highest_number = 0;
  int highest_dropped_number = 0;
  std::vector<Leaf> leaves;
  /// The partitions that are themselves partitioned.
  std::vector<Oid> inner_partitions;
  /// As Leaf::memberships. These also cover every partition that is created later.
  std::vector<CatalogVersion> root_memberships;
  /// By object id, the enums and composite types that its columns contain.
  std::map<Oid, TypeVersion> type_versions;
  /// Any partition that is made later will have an identity.
  bool passes_identity_on = false;
  /// The stream names an ancestor in place of the leaf that changed (`publish_via_partition_root`).
  bool is_published_via_root = false;
  bool truncates_unseen = false;

  [[nodiscard]] std::string name() const { return relation.schema + '.' + relation.table; }
  [[nodiscard]] const Leaf* find_leaf(Oid id) const {
    const auto leaf = std::ranges::find(leaves, id, &Leaf::id);
    return leaf != leaves.end() ? &*leaf : nullptr;
  }
  friend bool operator==(const SourceTable&, const SourceTable&) = default;
};

using SourceTables = std::map<Oid, SourceTable>;

}  // namespace rowtide::pgsource

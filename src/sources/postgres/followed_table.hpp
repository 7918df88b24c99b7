// What the source remembers of each table, and stores with its position.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "pipeline/sink.hpp"
#include "sources/postgres/continuity.hpp"
#include "sources/postgres/snapshot.hpp"
#include "sources/postgres/source_table.hpp"

namespace rowtide::pgsource {

struct FollowedTable {
  /// As the catalog was last read, with only the leaves that are followed.
  SourceTable table;
  std::uint64_t rules = 0;

  /// It needs a copy, and this is why. Empty if it does not.
  std::string due;
  /// Until the stream gets here, it may have rows from before the catalog last changed.
  Lsn changed_at{};
  /// The sink may have some of its rows.
  bool sent = false;
  /// Transactions that are open may have written rows that will not be streamed.
  bool newly_published = true;
  /// It was dropped or unpublished, and is forgotten at `changed_at`.
  bool gone = false;

  /// It is being loaded, and the bookmark tells whether that is done.
  bool loading = false;

  /// Of its last copy. The stream skips what the copy already has.
  std::optional<Horizon> horizon;
  /// Its copy was made at several moments, so up to here the stream may repeat what the sink has.
  Lsn repeats_until{};
  /// The names that columns had before `changed_at`, with their numbers.
  std::multimap<std::string, int> former_names;
  /// The leaves that joined before `changed_at` and may have had rows while they were not part of this table.
  std::set<Oid> attached_leaves;
  /// Since its last snapshot, for events: the names that it had, and those that its columns no longer have.
  std::set<TableName> former_table_names;
  std::set<std::string> dropped_columns;

  /// Replaces `table`, and sets `due` unless the table is continuous.
  void update(SourceTable current, const TableRules& current_rules, SinkTraits sink, const EmptinessCheck& is_empty);
};

using FollowedTables = std::map<Oid, FollowedTable>;

std::string encode(const FollowedTables& tables);
FollowedTables decode_tables(const std::string& memo);

/// The progress of the initial snapshot, which loads tables in the order of their ids.
struct SnapshotCursor {
  /// The table that is being loaded.
  Oid table = 0;
  std::size_t leaf_count = 0;
  /// The last row that was delivered.
  Oid leaf = 0;
  Oid filenode = 0;
  std::string ctid;
};

/// The small part of a position, which changes all the time.
struct Bookmark {
  /// Zero if no slot belongs to it.
  Lsn stream{};
  SnapshotCursor cursor;
  /// The last one before `stream` that changed a published row. Until there is one, only `commit_lsn` is set, to
  /// where the stream started.
  Transaction last_transaction;

  [[nodiscard]] std::string encode() const;
  static Bookmark decode(const std::string& text);
};

}  // namespace rowtide::pgsource

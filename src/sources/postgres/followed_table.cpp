#include "sources/postgres/followed_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "change/relation_json.hpp"

namespace rowtide::pgsource {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Leaf, id, sql, filenode, born_in_place, has_identity, published,
                                                is_logged, toast_table, key_object, attachment, memberships,
                                                direct_membership, row_filter, has_root_column_order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ColumnFacts, type, version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SourceTable, relation, facts, highest_number, highest_dropped_number,
                                                leaves, inner_partitions, root_memberships, type_versions,
                                                passes_identity_on, is_published_via_root, truncates_unseen)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Horizon, end, next, running)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FollowedTable, table, rules, due, changed_at, sent, newly_published,
                                                gone, loading, horizon, repeats_until, former_names, attached_leaves,
                                                former_table_names, dropped_columns)

void FollowedTable::update(SourceTable current, const TableRules& current_rules, SinkTraits sink,
                           const EmptinessCheck& is_empty) {
  std::string_view reason = gone ? "it is published again" : find_stream_gap(table, current, is_empty);
  newly_published = newly_published || !reason.empty();
  if (reason.empty()) reason = find_schema_conflict(table, current, current_rules, sink);
  const auto reuses_name = [&](const Column& column) { return dropped_columns.contains(column.name); };
  if (reason.empty() && std::ranges::any_of(current.relation.columns, reuses_name))
    reason = "a column has taken the name of a dropped one";
  if (!reason.empty()) due = reason;

  for (const Column& column : table.relation.columns) {
    if (!std::ranges::contains(current.relation.columns, std::pair{column.name, column.number},
                               [](const Column& other) { return std::pair{other.name, other.number}; })) {
      former_names.emplace(column.name, column.number);
    }
    if (sink.emits_events && !current.relation.find(column.name)) dropped_columns.insert(column.name);
  }
  for (const Leaf& leaf : current.leaves) {
    if (table.find_leaf(leaf.id) == nullptr && !is_streamed_since_creation(table, current, leaf))
      attached_leaves.insert(leaf.id);
  }
  if (sink.emits_events && sent && table.name() != current.name())
    former_table_names.emplace(table.relation.schema, table.relation.table);
  table = std::move(current);
  gone = false;
}

std::string encode(const FollowedTables& tables) { return nlohmann::json(tables).dump(); }

FollowedTables decode_tables(const std::string& memo) {
  return memo.empty() ? FollowedTables{} : nlohmann::json::parse(memo).get<FollowedTables>();
}

std::string Bookmark::encode() const {
  std::string text = to_string(stream);
  if (cursor.table != 0)
    text += fmt::format(" {} {} {} {} {}", cursor.table, cursor.leaf_count, cursor.leaf, cursor.filenode, cursor.ctid);
  if (last_transaction.commit_lsn == Lsn{}) return text;
  return fmt::format("{} @ {} {} {}", text, to_string(last_transaction.commit_lsn),
                     std::to_underlying(last_transaction.id), last_transaction.committed_at.time_since_epoch().count());
}

Bookmark Bookmark::decode(const std::string& text) {
  const std::size_t separator = std::min(text.find('@'), text.size());
  Bookmark bookmark;
  SnapshotCursor& cursor = bookmark.cursor;
  std::string stream;
  std::istringstream(text.substr(0, separator)) >> stream >> cursor.table >> cursor.leaf_count >> cursor.leaf >>
      cursor.filenode >> cursor.ctid;
  bookmark.stream = parse_lsn(stream).value_or(Lsn{});

  char marker = 0;
  std::string commit_lsn;
  std::uint32_t id = 0;
  std::int64_t microseconds = 0;
  std::istringstream(text.substr(separator)) >> marker >> commit_lsn >> id >> microseconds;
  bookmark.last_transaction = {Xid{id}, parse_lsn(commit_lsn).value_or(Lsn{}),
                               Instant{std::chrono::microseconds{microseconds}}};
  return bookmark;
}

}  // namespace rowtide::pgsource

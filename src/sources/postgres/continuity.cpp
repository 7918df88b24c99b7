#include "sources/postgres/continuity.hpp"

#include <algorithm>
#include <ranges>

namespace rowtide::pgsource {
namespace {

bool have_common_entry(const std::vector<CatalogVersion>& before, const std::vector<CatalogVersion>& after) {
  return std::ranges::find_first_of(before, after) != before.end();
}

bool has_original_file(const Leaf& leaf) { return leaf.filenode == leaf.id; }

/// TRUNCATE is streamed, and VACUUM FULL and CLUSTER change no row. Any other rewrite can hide changes: ALTER COLUMN
/// TYPE, a volatile default, and SET UNLOGGED followed by SET LOGGED.
bool is_harmless_rewrite(const SourceTable& before, const SourceTable& after, const Leaf& old_leaf, const Leaf& leaf) {
  const bool has_same_columns =
      before.facts == after.facts && std::ranges::equal(before.relation.columns, after.relation.columns, {},
                                                        &Column::earlier_value, &Column::earlier_value);
  const bool was_always_logged =
      (leaf.toast_table != 0 && leaf.toast_table == old_leaf.toast_table) ||
      (!leaf.direct_membership.empty() &&
       (old_leaf.memberships.empty() || leaf.direct_membership == old_leaf.direct_membership));
  return has_same_columns && was_always_logged && !after.truncates_unseen;
}

std::string_view find_leaf_gap(const SourceTable& before, const SourceTable& after, const Leaf& old_leaf) {
  const Leaf* leaf = after.find_leaf(old_leaf.id);
  if (leaf == nullptr) return "a partition was detached, dropped or unpublished";
  if (leaf->filenode != old_leaf.filenode && !is_harmless_rewrite(before, after, old_leaf, *leaf))
    return "it was rewritten";
  if (leaf->row_filter != old_leaf.row_filter) return "the publication's row filter has changed";
  if (old_leaf.memberships.empty()) return "";
  if (leaf->attachment != old_leaf.attachment) return "a partition was detached and attached again";
  if (!have_common_entry(old_leaf.memberships, leaf->memberships))
    return "the publication's options or its entry for the table have changed";
  if (leaf->key_object != old_leaf.key_object) return "its key was dropped or replaced";
  return "";
}

std::vector<int> get_key_numbers(const Relation& relation) {
  return relation.key | std::views::transform([&](std::size_t index) { return relation.columns[index].number; }) |
         std::ranges::to<std::vector>();
}

/// An enum may gain labels. A renamed label, or any change to a composite type, changes the text of stored values.
bool has_changed_type_definition(const SourceTable& before, const SourceTable& after) {
  return std::ranges::any_of(before.type_versions, [&](const auto& type) {
    const auto current = after.type_versions.find(type.first);
    return current != after.type_versions.end() && !std::ranges::includes(current->second, type.second);
  });
}

std::string_view find_column_conflict(const SourceTable& before, const SourceTable& after, std::size_t index,
                                      SinkTraits sink) {
  const Column& column = after.relation.columns[index];
  const std::vector<Column>& old_columns = before.relation.columns;
  if (const auto same_name = before.relation.find(column.name);
      same_name && old_columns[*same_name].number != column.number) {
    return "a column has taken the name of another";
  }
  const auto old_column = std::ranges::find(old_columns, column.number, &Column::number);
  if (old_column == old_columns.end())
    return sink.emits_events && column.earlier_value ? "a column was added with a default" : "";

  const ColumnFacts& old_facts = before.facts[static_cast<std::size_t>(old_column - old_columns.begin())];
  const ColumnFacts& facts = after.facts[index];
  if (old_column->expression.empty() != column.expression.empty()) return "a column is no longer generated";
  if (old_facts.type != facts.type && (old_column->type != Type::text || column.type != Type::text))
    return "a column's type has changed";
  if (sink.emits_events && old_column->name != column.name) return "a column was renamed";
  // Elsewhere, the order of the columns in the stream shows names that were exchanged and restored.
  if (old_facts.version != facts.version && !std::ranges::all_of(after.leaves, &Leaf::has_root_column_order))
    return "a column was altered, and a partition has its columns in another order";
  return "";
}

}  // namespace

bool is_streamed_since_creation(const SourceTable& before, const SourceTable& after, const Leaf& leaf) {
  const bool has_inherited_key = (before.passes_identity_on && after.passes_identity_on) || after.relation.key.empty();
  return leaf.born_in_place && has_original_file(leaf) && has_inherited_key &&
         have_common_entry(before.root_memberships, after.root_memberships);
}

std::string_view find_stream_gap(const SourceTable& before, const SourceTable& after, const EmptinessCheck& is_empty) {
  for (const Leaf& old_leaf : before.leaves) {
    if (const std::string_view gap = find_leaf_gap(before, after, old_leaf); !gap.empty()) return gap;
  }
  for (const Leaf& leaf : after.leaves) {
    if (before.find_leaf(leaf.id) != nullptr || is_streamed_since_creation(before, after, leaf)) continue;
    if (after.is_published_via_root || !is_empty(leaf.id)) return "a partition with rows was attached or published";
  }
  return "";
}

std::string_view find_schema_conflict(const SourceTable& before, const SourceTable& after, const TableRules& rules,
                                      SinkTraits sink) {
  if (before.name() != after.name() && !sink.renames_tables) return "it was renamed";
  if (get_key_numbers(before.relation) != get_key_numbers(after.relation)) return "its key has changed";
  if (after.highest_dropped_number > before.highest_number) return "a column was added and dropped again";
  if (has_changed_type_definition(before, after)) return "the definition of a column's type has changed";
  for (const auto& [index, column] : std::views::enumerate(after.relation.columns)) {
    if (!rules.selects(column.name) && !rules.filters_on(column.name)) continue;
    const std::string_view conflict = find_column_conflict(before, after, static_cast<std::size_t>(index), sink);
    if (!conflict.empty()) return conflict;
  }
  return "";
}

}  // namespace rowtide::pgsource

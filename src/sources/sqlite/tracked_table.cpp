#include "sources/sqlite/tracked_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/hash.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"

namespace rowtide::sqlite {
namespace {

/// A little under what PostgreSQL's b-tree takes in one entry.
constexpr std::size_t longest_key_bytes = 2600;

std::string rowid_column_name(const TableSchema& table) {
  std::string name = "_rowid";
  while (table.find(name)) name += '_';
  return name;
}

}  // namespace

TrackedTable::TrackedTable(TableSchema schema, const TableRules& rules, TableState state, bool utf8_database)
    : schema_(std::move(schema)), rules_(&rules), state_(std::move(state)), identity_(schema_, utf8_database) {
  arrange();
}

std::uint64_t TrackedTable::hash(Row row) const {
  std::uint64_t sum = 0;
  for (std::size_t index = 0; index < seeds_.size(); ++index) {
    const Value& value = row[index];
    if (value.is_null()) continue;
    const std::uint64_t seed = seeds_[index] + static_cast<std::uint64_t>(value.kind());
    const auto bits = std::bit_cast<std::array<char, sizeof(std::int64_t)>>(value.has_bytes() ? 0 : value.bits());
    sum += stable_hash(value.has_bytes() ? value.as_bytes() : std::string_view{bits.data(), bits.size()}, seed);
  }
  return sum;
}

void TrackedTable::observe(Row row) {
  for (std::size_t index = 0; index < typers_.size(); ++index) typers_[index].observe(row[index]);
  if (key_is_rowid_ || schema_.without_rowid) return;
  std::size_t key_bytes = 0;
  for (const std::size_t index : relation_->key) {
    if (row[index].has_bytes()) key_bytes += row[index].as_bytes().size();
    key_unusable_ = key_unusable_ || row[index].is_null() || key_bytes > longest_key_bytes;
  }
}

bool TrackedTable::reshape() {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    state_.columns[columns_[index].name].evidence = typers_[index].evidence();
  }
  if (std::exchange(key_unusable_, false)) {
    log::info("{}: its key is NULL, too long or not unique in some row, so {} identifies the rows", name(),
              rowid_column_name(schema_));
    state_.keyed_by_rowid = true;
  } else if (describe() == *relation_) {
    return false;
  }
  arrange();
  return true;
}

void TrackedTable::abandon_key() {
  key_unusable_ = !schema_.without_rowid;
  if (schema_.without_rowid) {
    for (const std::size_t index : relation_->key) typers_[index].widen_to_text();
  }
  if (!reshape()) {
    fail(ErrorKind::failed, "two rows of {} have keys that are the same as text. Change one, or leave the table out",
         name());
  }
}

void TrackedTable::mark_delivered() {
  state_.layout = layout_;
  state_.shape = shape_;
}

std::vector<std::string> TrackedTable::selected_columns() const {
  std::vector<std::string> names = rules_->include_columns;
  if (names.empty()) {
    for (const ColumnSchema& column : schema_.columns) names.push_back(column.name);
  }
  std::erase_if(names, [&](const std::string& column) { return !rules_->selects(column) || !schema_.find(column); });
  return names;
}

void TrackedTable::arrange() {
  key_names_ = rules_->entry.key.empty() ? schema_.key_names() : rules_->entry.key;
  const bool is_declared_key = key_names_ == schema_.key_names();
  std::string declared_layout = fmt::format("{} by {}", fmt::join(key_names_, ","), identity_.order());
  // Another zone changes the delivered values, but no row's hash.
  if (rules_->time_zone != nullptr) declared_layout += rules_->time_zone->name();
  const bool adds_rowid = !schema_.without_rowid &&
                          (key_names_.empty() || (state_.keyed_by_rowid && !(is_declared_key && schema_.key_is_rowid)));
  if (adds_rowid) key_names_ = {rowid_column_name(schema_)};
  key_is_rowid_ = adds_rowid || (is_declared_key && schema_.key_is_rowid);
  keys_move_ = !key_is_rowid_ && !(is_declared_key && schema_.without_rowid);
  layout_ = stable_hash(declared_layout, adds_rowid ? 1 : 0);

  columns_.clear();
  read_columns_.clear();
  for (const std::string& column : selected_columns()) {
    columns_.push_back(schema_.columns[schema_.find(column).value_or(0)]);
    if (std::ranges::contains(rules_->entry.json_columns, column)) columns_.back().declared_type = "JSON";
    read_columns_.push_back(quote_name(column));
  }
  if (adds_rowid) {
    columns_.push_back({.name = key_names_.front(), .declared_type = "INTEGER"});
    read_columns_.push_back(identity_.columns());
  }

  typers_.clear();
  seeds_.clear();
  const auto known_columns = std::exchange(state_.columns, {});
  for (ColumnSchema& column : columns_) {
    column.not_null = column.not_null || std::ranges::contains(key_names_, column.name);
    ColumnTyper& typer = typers_.emplace_back(column);
    if (const auto known = known_columns.find(column.name); known != known_columns.end()) {
      // Under a new declared type, every value has to be examined again.
      if (known->second.signature != typer.get_signature()) state_.layout = 0;
      if (known->second.signature == typer.get_signature()) typer.add_evidence(known->second.evidence);
    }
    state_.columns[column.name] = {typer.get_signature(), typer.evidence()};
    seeds_.push_back(stable_hash(column.name));
  }
  relation_ = std::make_shared<const Relation>(describe());

  // Filters go by declared types, so that what they let through does not depend on what has been seen.
  Relation as_read;
  const auto add_to_read = [&](const ColumnSchema& column) {
    as_read.columns.push_back({column.name, ColumnTyper({.declared_type = column.declared_type}).type()});
  };
  std::ranges::for_each(columns_, add_to_read);
  for (const std::string& column : RowFilter::columns_used(*rules_)) {
    const auto index = schema_.find(column);
    if (!index || as_read.find(column)) continue;
    add_to_read(schema_.columns[*index]);
    read_columns_.push_back(quote_name(column));
  }
  as_read.table = name();
  filter_ = RowFilter(*rules_, as_read);

  shape_ = stable_hash(name_of(rules_->entry.table_class), rules_->fingerprint());
  for (const Column& column : relation_->columns) {
    shape_ = stable_hash(column.name, shape_ + static_cast<std::uint64_t>(column.type));
  }
}

Relation TrackedTable::describe() const {
  Relation relation{.schema = "main", .table = clean_text(name())};
  if (rules_->time_zone != nullptr) relation.time_zone = rules_->time_zone->name();
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    relation.columns.emplace_back(typers_[index].describe_column()).name = clean_text(columns_[index].name);
  }
  for (const std::string& column : key_names_) {
    const auto index = relation.find(clean_text(column));
    if (!index) fail(ErrorKind::usage, "{}.{} is in the key, so it must exist and be copied", name(), column);
    relation.key.push_back(*index);
  }
  return relation;
}

}  // namespace rowtide::sqlite

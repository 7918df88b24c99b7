#include "pipeline/projection.hpp"

#include <algorithm>
#include <deque>
#include <ranges>

#include "change/fail.hpp"
#include "change/key_row.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

/// The source adds such a column to complete a key, so no rule applies to it.
bool is_system_column(const Column& column) { return column.number < 0; }

/// In JSON, and in the text of an array or a composite value, a backslash has to be escaped itself.
std::vector<Value> escape_invalid_utf8(const Relation& relation, Row row, std::deque<std::string>& buffers) {
  std::vector<Value> values(row.begin(), row.end());
  for (auto [value, column] : std::views::zip(values, relation.columns)) {
    if (!value.has_bytes() || value.kind() == ValueKind::bytes || is_clean_text(value.as_bytes())) continue;
    append_clean_text(buffers.emplace_back(), value.as_bytes(), column.type == Type::text ? "\\x" : "\\\\x");
    value = Value::from_bytes(value.kind(), buffers.back());
  }
  return values;
}

}  // namespace

Projection::Projection(const Relation& shape, const TableRules& rules) : read(shape) {
  read.columns.clear();
  for (const std::string& name : rules.include_columns) {
    if (const auto index = shape.find(name); index && rules.selects(name) && !is_system_column(shape.columns[*index]))
      read.columns.push_back(shape.columns[*index]);
  }
  for (const Column& column : shape.columns) {
    if (is_system_column(column) || (rules.include_columns.empty() && rules.selects(column.name)))
      read.columns.push_back(column);
  }
  for (std::size_t& index : read.key) index = read.find(shape.columns[index].name).value_or(read.columns.size());
  if (std::ranges::contains(read.key, read.columns.size())) read.key.clear();
  output = std::make_shared<const Relation>(read);
  for (const std::string& name : RowFilter::columns_used(rules)) {
    const auto index = shape.find(name);
    filters_outside_key = filters_outside_key || !index || !std::ranges::contains(shape.key, *index);
    if (!read.find(name)) read.columns.push_back(index ? shape.columns[*index] : Column{.name = name});
  }
  filter = RowFilter(rules, read);
}

void Projection::add(const RowChange& change, RowBatch& out) const {
  const auto narrowed = [this](Row row) { return row.first(row.empty() ? 0 : output->columns.size()); };
  const Row old_values = narrowed(change.old_values);
  const Row new_values = narrowed(change.new_values);
  if (!output->is_sql_ascii) return out.add(output, {change.operation, old_values, new_values, change.position});
  std::deque<std::string> buffers;
  out.add(output, {change.operation, escape_invalid_utf8(*output, old_values, buffers),
                   escape_invalid_utf8(*output, new_values, buffers), change.position});
}

bool Projection::add_logged(const RowChange& change, bool split_moves, RowBatch& out) const {
  const Row before = change.old_values;
  const Row after = change.new_values;
  if (change.operation == Operation::insert || change.operation == Operation::truncate) {
    // A publication's row filter turns an update into an insert, which still omits unchanged TOAST values.
    if (std::ranges::any_of(after, &Value::is_absent)) return false;
    if (change.operation == Operation::truncate || filter.matches(after)) add(change, out);
    return true;
  }
  const bool was_in = filter.matches(before.empty() ? after : before);
  const bool is_in = !after.empty() && filter.matches(after);
  if (is_in && (split_moves || !was_in) && std::ranges::any_of(after, &Value::is_absent)) return false;
  if (was_in && is_in && !(split_moves && moves_key(read, change))) {
    add(change, out);
    return true;
  }
  if (was_in) add({Operation::remove, before, {}, change.position}, out);
  if (is_in) add({Operation::insert, {}, after, change.position}, out);
  return true;
}

void check_rules(const Relation& relation, const TableRules& rules, bool streaming) {
  const std::string table = relation.schema + '.' + relation.table;
  const auto require = [&](const std::string& column) {
    const auto index = relation.find(column);
    if (!index)
      fail(ErrorKind::usage, "the configuration names {}.{}, which does not exist. Correct it", table, column);
    return *index;
  };
  for (const std::string& column : rules.include_columns) require(column);
  for (const auto& typed : rules.types) require(typed.first);
  for (const std::string& column : RowFilter::columns_used(rules)) {
    const std::size_t index = require(column);
    if (!relation.columns[index].expression.empty()) {
      fail(ErrorKind::usage, "{}.{} is generated, so its values are not streamed. Filter on another column", table,
           column);
    }
    if (streaming && !relation.full_identity && !std::ranges::contains(relation.key, index)) {
      fail(ErrorKind::usage,
           "the filter on {}.{} has to see each row as it was before a change. Run: ALTER TABLE {} REPLICA IDENTITY "
           "FULL",
           table, column,
           relation.partitions.empty() ? quote_name(relation.schema) + '.' + quote_name(relation.table)
                                       : relation.partitions.back().name);
    }
  }
  for (const std::size_t index : relation.key) {
    const Column& column = relation.columns[index];
    if (!rules.selects(column.name) && !is_system_column(column))
      fail(ErrorKind::usage, "{}.{} is in the key, so it must be copied. Let it through", table, column.name);
  }
  for (const Column& column : relation.columns) {
    const auto is_misspelled = [&](const std::string& excluded) {
      return !relation.find(excluded) && lower_case(excluded) == lower_case(column.name);
    };
    if (rules.selects(column.name) && std::ranges::any_of(rules.exclude_columns, is_misspelled)) {
      fail(ErrorKind::usage, "exclude_columns spells {}.{} in another case. Use the same", table, column.name);
    }
  }
}

}  // namespace rowtide

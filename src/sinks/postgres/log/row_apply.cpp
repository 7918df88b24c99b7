#include "sinks/postgres/log/row_apply.hpp"

#include <fmt/format.h>

#include <ranges>

#include "change/text.hpp"

namespace rowtide::postgres {
namespace {

using Field = RowEncoder::Field;

/// All that a statement's text depends on.
struct Shape {
  enum class Kind : char { insert = 'i', update = 'u', move = 'm', remove = 'd' };
  Kind kind = Kind::insert;
  /// For each field of the new row, if there is one: `v` for a value, `-` for none.
  std::string values;

  [[nodiscard]] bool is_whole() const { return !values.contains('-'); }
  /// Whether the new row's key finds the old row.
  [[nodiscard]] bool keeps_key(const LogTable& table) const {
    return kind == Kind::update && !table.table.relation->key.empty();
  }
};

/// Whether the field finds the row that a change means.
bool identifies(const LogTable& table, const Field& field) {
  return table.table.relation->key.empty() ? field.from_source : field.in_key;
}

/// Parameters are the new row's values, then those that identify the old row, if they differ.
class StatementText {
 public:
  StatementText(const LogTable& table, const Shape& shape) : table_(table), shape_(shape) {
    std::size_t index = 0;
    for (const Field& field : table.encoder.fields()) {
      if (shape.values.empty()) break;
      const std::string name = quote_name(field.column.name);
      const bool has_value = shape.values[index++] != '-';
      values_.push_back(has_value ? parameter(field) : "old." + name);
      if (!has_value || (field.in_key && shape.kind != Shape::Kind::move)) continue;
      assignments_.push_back(name + " = " + values_.back());
      sets_fixed_column_ = sets_fixed_column_ || field.column.is_fixed;
    }
    if (table.marks()) assignments_.push_back(fmt::format("{} = NULL", deleted_at_column));
  }

  [[nodiscard]] std::string text() {
    const std::string name = table_.table.only();
    std::string columns = table_.encoder.column_list();
    const auto insert = [&] {
      return fmt::format("INSERT INTO {} {} OVERRIDING SYSTEM VALUE SELECT {}", table_.table.sql, columns,
                         fmt::join(values_, ", "));
    };
    if (shape_.kind == Shape::Kind::insert) return insert();
    const std::string match = match_old_row();
    if (shape_.kind == Shape::Kind::remove) return fmt::format("{} WHERE {}", table_.removal(), match);
    if (sets_fixed_column_) {
      for (const TargetColumn& column : table_.table.existing().columns) {
        if (column.generated || table_.table.relation->find(column.name) || column.name == deleted_at_column) continue;
        columns.insert(columns.size() - 1, ", " + quote_name(column.name));
        values_.push_back("old." + quote_name(column.name));
      }
      return fmt::format("WITH old AS (DELETE FROM {} t WHERE {} RETURNING *), moved AS ({} FROM old RETURNING 1) {}",
                         name, match, insert(), shape_.is_whole() ? restore("moved") : "SELECT FROM moved");
    }
    const std::string update = assignments_.empty() ? fmt::format("SELECT FROM {} t WHERE {}", name, match)
                                                    : fmt::format("UPDATE {} t SET {} WHERE {} RETURNING 1", name,
                                                                  fmt::join(assignments_, ", "), match);
    return shape_.is_whole() ? fmt::format("WITH updated AS ({}) {}", update, restore("updated")) : update;
  }

 private:
  std::string parameter(const Field& field) {
    return fmt::format("${}::{}", ++parameters_, field.column.unconstrained_type);
  }

  [[nodiscard]] std::string restore(std::string_view unless_in) const {
    return fmt::format("INSERT INTO {} {} OVERRIDING SYSTEM VALUE SELECT {} WHERE NOT EXISTS (TABLE {})",
                       table_.table.sql, table_.encoder.column_list(),
                       fmt::join(std::span{values_}.first(shape_.values.size()), ", "), unless_in);
  }

  std::string match_old_row() {
    std::vector<std::string> columns;
    std::vector<std::string> values;
    std::vector<std::string> key_conditions;
    for (const auto& [index, field] : std::views::enumerate(table_.encoder.fields())) {
      if (!identifies(table_, field)) continue;
      const std::string column = "t." + quote_name(field.column.name);
      const std::string value = shape_.keeps_key(table_) ? values_.begin()[index] : parameter(field);
      if (field.in_key)
        key_conditions.push_back(fmt::format("{} {} {}", column, field.column.equality_operator, value));
      // The modifier gives the value the stored padding and scale, but must not truncate it to another row's.
      const bool truncates =
          field.column.sql_type.starts_with("character varying") || field.column.sql_type.starts_with("bit");
      columns.push_back(column + "::" + field.column.sql_type);
      values.push_back(truncates ? value : value + "::" + field.column.sql_type);
    }
    if (!key_conditions.empty()) return fmt::to_string(fmt::join(key_conditions, " AND "));
    // One of the twins, compared by their stored images: that works for NULL, and for types with no equality.
    return fmt::format(
        "(t.tableoid, t.ctid) = (SELECT tableoid, ctid FROM {} t WHERE {} AND record_image_eq(ROW({}), ROW({})) LIMIT "
        "1)",
        table_.table.only(), table_.live_rows(), fmt::join(columns, ", "), fmt::join(values, ", "));
  }

  const LogTable& table_;
  const Shape& shape_;
  int parameters_ = 0;
  std::vector<std::string> values_;
  std::vector<std::string> assignments_;
  bool sets_fixed_column_ = false;
};

pg::Statements::Parameter as_parameter(const Field& field) {
  const bool is_bytea = field.column.type_id == TypeId::bytea && field.value.kind() == ValueKind::bytes;
  return {is_bytea ? std::string(field.value.as_bytes()) : input_text(field.value), is_bytea};
}

}  // namespace

std::optional<std::string> RowCalls::add(const LogChange& logged, bool overwrite) {
  LogTable& table = *logged.table;
  const RowChange& change = logged.change;
  const bool may_be_there = (overwrite || table.lenient) && !table.table.relation->key.empty();
  Shape shape{.kind = table.moves_key(change) ? Shape::Kind::move : Shape::Kind::update};
  if (change.operation == Operation::remove) shape.kind = Shape::Kind::remove;
  if (change.operation == Operation::insert && !may_be_there) shape.kind = Shape::Kind::insert;

  pg::Statements::Call call;
  if (!change.new_values.empty()) {
    if (auto reason = table.encoder.convert(change.new_values)) return reason;
    for (const Field& field : table.encoder.fields()) {
      shape.values += field.value.is_absent() ? '-' : 'v';
      if (!field.value.is_absent()) call.parameters.push_back(as_parameter(field));
    }
  }
  if (shape.kind != Shape::Kind::insert && !shape.keeps_key(table)) {
    // What does not fit was never stored, and as NULL finds no row.
    if (!change.old_values.empty()) table.encoder.convert(change.old_values);
    for (const Field& field : table.encoder.fields()) {
      if (identifies(table, field)) call.parameters.push_back(as_parameter(field));
    }
  }
  const std::string shape_name = static_cast<char>(shape.kind) + shape.values;
  if (!table.statements.contains(shape_name))
    table.statements[shape_name] = session_.statements.prepare(StatementText(table, shape).text());
  call.statement = table.statements[shape_name];
  calls_.push_back(std::move(call));

  Effect effect = shape.is_whole() ? Effect::inserts_if_missing : Effect::updates;
  if (change.operation != Operation::update)
    effect = change.operation == Operation::insert ? Effect::inserts : Effect::deletes;
  effects_.emplace_back(&table, effect);
  return std::nullopt;
}

void RowCalls::run() {
  if (calls_.empty()) return;
  const std::vector<std::uint64_t> written = session_.statements.run(calls_);
  for (std::size_t index = 0; index < effects_.size(); ++index) {
    auto [table, effect] = effects_[index];
    const bool wrote = written.at(index) != 0;
    const bool was_missing = effect != Effect::inserts && wrote == (effect == Effect::inserts_if_missing);
    RowCounts& counts = table->counts;
    counts.missing += was_missing && !table->lenient ? 1 : 0;
    table->has_lost_rows = table->has_lost_rows || (was_missing && effect == Effect::updates);
    if (effect == Effect::inserts || effect == Effect::inserts_if_missing) {
      ++(wrote ? counts.inserted : counts.updated);
    } else if (wrote) {
      ++(effect == Effect::deletes ? counts.deleted : counts.updated);
    }
  }
}

}  // namespace rowtide::postgres

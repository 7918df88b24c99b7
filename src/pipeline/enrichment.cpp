#include "pipeline/enrichment.hpp"

#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide {

Enrichment::Enrichment(const Plan& plan, RelationPtr input)
    : plan_(&plan), rules_(&plan.rules_of(*input)), input_(std::move(input)), output_(input_) {
  // A logical message belongs to no table.
  if (input_->table.empty()) return;
  Relation output = *input_;
  for (Column& column : output.columns) {
    ColumnType& type = types_.emplace_back();
    if (const auto pinned = rules_->types.find(column.name); pinned != rules_->types.end()) {
      type = pinned->second;
      column.type = type.type;
      column.sql_type = type.sql_type;
      column.origin = ColumnOrigin::pinned;
    }
  }
  const auto require_free = [&](const std::string& name) {
    if (!output.find(name)) return;
    fail(ErrorKind::usage, "{} already has a column {}. Exclude it, or rename the added field", output.table, name);
  };
  if (!plan.instance.empty()) {
    require_free(plan.instance_column);
    output.columns.insert(output.columns.begin(), {plan.instance_column, Type::text, "text", ColumnOrigin::pinned});
    for (std::size_t& index : output.key) ++index;
    if (!output.key.empty()) output.key.insert(output.key.begin(), 0);
  }
  for (const auto& [name, definition] : rules_->extra_fields) {
    require_free(name);
    Field& field = fields_.emplace_back(Field{&definition, {}, {}});
    ColumnOrigin origin = ColumnOrigin::pinned;
    for (const FieldPart& part : definition.parts) {
      const auto column = input_->find(part.text);
      if (part.kind == FieldPart::Kind::column && !column) {
        fail(ErrorKind::usage, "the extra field {} uses {}.{}, which is missing or excluded. Correct the field", name,
             output.table, part.text);
      }
      if (part.kind == FieldPart::Kind::now) origin = ColumnOrigin::stamp;
      field.columns.push_back(column.value_or(0));
    }
    output.columns.push_back({name, definition.type.type, definition.type.sql_type, origin});
  }
  if (output != *input_) output_ = std::make_shared<const Relation>(std::move(output));
}

void Enrichment::apply(const RowChange& change, const std::string& now, RowBatch& out) {
  if (change.operation == Operation::message) return out.add(input_, change);
  if (change.new_values.empty() && rules_->deletes == Deletes::keep) return;
  intervals_.clear();
  copy_row(change.old_values, old_values_);
  copy_row(change.new_values, new_values_);
  for (Field& field : fields_) {
    if (!old_values_.empty()) old_values_.push_back(Value::absent());
    if (new_values_.empty()) continue;
    new_values_.push_back(render(field, change.new_values, now));
  }
  out.add(output_, {change.operation, old_values_, new_values_, change.position});
}

void Enrichment::copy_row(Row row, std::vector<Value>& out) {
  out.clear();
  if (row.empty()) return;
  if (!plan_->instance.empty()) out.push_back(Value::text(plan_->instance));
  for (std::size_t index = 0; index < row.size(); ++index) {
    const ColumnType& type = types_[index];
    Value& value = out.emplace_back(row[index]);
    if (const auto time = type.time_unit ? instant_of(value, type.time_unit, rules_->time_zone) : std::nullopt)
      value = Value::timestamptz(*time);
    if (auto interval = type.duration_unit ? format_duration(value, *type.duration_unit) : std::nullopt)
      value = Value::text(intervals_.emplace_back(std::move(*interval)));
  }
}

Value Enrichment::render(Field& field, Row row, const std::string& now) const {
  field.text.clear();
  for (std::size_t index = 0; index < field.columns.size(); ++index) {
    const FieldPart& part = field.definition->parts[index];
    if (part.kind == FieldPart::Kind::column) {
      const std::size_t column = field.columns[index];
      if (row[column].is_absent()) return row[column];
      const std::optional<TimeUnit>& unit = types_[column].time_unit;
      const bool is_time = unit || input_->columns[column].type == Type::timestamptz;
      const auto time = is_time ? instant_of(row[column], unit, rules_->time_zone) : std::nullopt;
      append_text(field.text, time ? Value::timestamptz(*time) : row[column]);
    } else if (part.kind == FieldPart::Kind::table) {
      field.text += input_->table;
    } else {
      field.text += part.kind == FieldPart::Kind::now ? now : part.text;
    }
  }
  return Value::text(field.text);
}

}  // namespace rowtide

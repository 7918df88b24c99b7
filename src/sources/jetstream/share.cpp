#include "sources/jetstream/share.hpp"

#include "change/fail.hpp"

namespace rowtide::jetstream {

Plan plan_for(const Plan& worker, const feed::Profile& publisher) {
  Plan plan = worker;
  plan.source_kind = publisher.source_kind;
  plan.instance = publisher.instance;
  plan.instance_column = publisher.instance_column;
  plan.quarantine_table = publisher.quarantine_table;
  plan.copy_rows = publisher.copy_rows;
  // Every start of every worker would have the publisher send those tables again.
  plan.retries_quarantine = false;
  if (worker.keeps_schemas) {
    plan.schema = publisher.schema;
    plan.keeps_schemas = publisher.keeps_schemas;
  }
  return plan;
}

Share::Share(const Plan& worker, Plan& plan, std::string_view shape) : shape_(shape) {
  const feed::Shape published = feed::Shape::decode(shape);
  const Relation& relation = published.relation;
  name_ = feed::name_of(relation);
  const TableRules& own = worker.rules_of(relation);
  if (!own.enabled) return;
  check_rules(relation, own, relation.id != 0);
  projection_.emplace(relation, own);
  if (projection_->read.columns != relation.columns) {
    for (const Column& column : projection_->read.columns) places_.push_back(relation.find(column.name).value());
  }

  TableRules& rules = plan.tables[relation.id != 0 ? name_ : relation.table] = own;
  if (own.deletes == Deletes::mirror || published.deletes == Deletes::keep) rules.deletes = published.deletes;
  rules.exclude_columns.insert(rules.exclude_columns.end(), published.exclude_columns.begin(),
                               published.exclude_columns.end());
}

void Share::map(const RowChange& change, Coverage coverage, RowBatch& out) {
  const Projection& projection = projection_.value();
  const RowChange read{change.operation, arrange(change.old_values, old_values_),
                       arrange(change.new_values, new_values_)};
  if (coverage == Coverage::log) {
    if (!projection.add_logged(read, false, out))
      fail(ErrorKind::failed, "a change to {} lacks values that the worker's filter needs. Filter at the publisher",
           name_);
    return;
  }
  // Nothing is known of the old row, but the target takes an update or a delete whether or not it has the key.
  if (read.new_values.empty() || projection.filter.matches(read.new_values)) return projection.add(read, out);
  if (read.operation == Operation::update) projection.add({Operation::remove, read.new_values, {}}, out);
}

Row Share::arrange(Row row, std::vector<Value>& values) const {
  if (places_.empty() || row.empty()) return row;
  values.clear();
  for (const std::size_t place : places_) values.push_back(row[place]);
  return values;
}

}  // namespace rowtide::jetstream

#include "sinks/postgres/table.hpp"

#include <algorithm>

#include "change/converter.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {

Table::Table(const Plan& plan, RelationPtr source)
    : relation(std::move(source)),
      rules(&plan.rules_of(*relation)),
      name(label(plan, *relation)),
      schema(schema_for(plan, *relation)),
      sql(qualified(schema, table_name(relation->table))),
      own_rows(plan.instance.empty()
                   ? "true"
                   : fmt::format("t.{} = {}", quote_name(plan.instance_column), pg::quote_literal(plan.instance))),
      instance(plan.instance) {}

void Table::learn(const TargetTables& tables, const Claims& claims, const std::string& pipeline) {
  target.reset();
  claim.reset();
  rivals.clear();
  created = left_its_root = false;
  std::vector<const TargetTable*> matches = find_tables(tables, name);
  // SQLite ignores the case of names, and PostgreSQL folds those that an application creates without quotes.
  std::erase_if(matches, [&](const TargetTable* match) {
    if (tables.contains(name)) return false;
    const auto [first, last] = claims.equal_range(match->oid);
    return is_replica() || match->schema != schema ||
           std::any_of(first, last, [](const auto& held) { return held.second.created; });
  });
  if (matches.empty()) return;
  if (matches.size() > 1) {
    fail(ErrorKind::failed, "the target's tables {} and {} both match {} but for case. Rename one of them",
         matches[0]->name, matches[1]->name, name);
  }
  if (!matches.front()->is_table) {
    fail(ErrorKind::failed, "{} exists in the target, but is not a table. Rename it, or choose another --schema", sql);
  }
  target = *matches.front();
  sql = qualified(target->schema, target->name);
  const auto [first, last] = claims.equal_range(target->root);
  left_its_root =
      is_replica() && std::any_of(first, last, [&](const auto& held) { return held.second.pipeline == pipeline; });
  for (auto [at, end] = claims.equal_range(target->oid); at != end; ++at) {
    const Claim& held = at->second;
    created = created || held.created;
    if (held.pipeline == pipeline) {
      claim = held;
    } else if (held.phase != Phase::declared && (!is_shared() || held.instance.empty() || held.instance == instance)) {
      rivals.push_back(held);
    }
  }
}

const TargetTable& Table::existing() const {
  if (!target) fail(ErrorKind::stale, "{} has gone from the target", sql);
  return *target;
}

std::string Table::get_column_name(std::string_view source_name) const {
  std::string exact_name = column_name(source_name);
  if (is_replica() || !target || target->find(exact_name) != nullptr) return exact_name;
  const TargetColumn* match = nullptr;
  for (const TargetColumn& column : target->columns) {
    if (!equals_ignoring_case(column.name, exact_name) || relation->find(column.name)) continue;
    if (match != nullptr) {
      fail(ErrorKind::failed,
           "the columns {} and {} of the target's table {} both match {} but for case. Rename one of them", match->name,
           column.name, name, source_name);
    }
    match = &column;
  }
  return match != nullptr ? match->name : exact_name;
}

bool Table::is_sent(std::string_view target_name) const {
  return relation->find(target_name) || std::ranges::any_of(relation->columns, [&](const Column& column) {
           return equals_ignoring_case(column_name(column.name), target_name) &&
                  get_column_name(column.name) == target_name;
         });
}

std::vector<std::string> Table::key() const {
  std::vector<std::string> names;
  names.reserve(relation->key.size());
  for (const std::size_t index : relation->key) names.push_back(get_column_name(relation->columns[index].name));
  return names;
}

bool Table::has_primary_key(const std::vector<std::string>& names) const {
  const auto agrees = [&](const TargetColumn& column) {
    return column.in_primary_key == std::ranges::contains(names, column.name);
  };
  const auto exists = [&](const std::string& column) { return existing().find(column) != nullptr; };
  return std::ranges::all_of(existing().columns, agrees) && std::ranges::all_of(names, exists);
}

std::optional<std::string> Table::integer_key() const {
  if (relation->key.size() != (is_shared() ? 2 : 1)) return std::nullopt;
  const TargetColumn* column = existing().find(key().back());
  if (column == nullptr || family_of(column->type_id) != Type::integer) return std::nullopt;
  return column->name;
}

bool Table::has_own_columns() const {
  return std::ranges::any_of(existing().columns,
                             [this](const TargetColumn& column) { return !column.generated && !is_sent(column.name); });
}

Claim Table::updated_claim(Phase phase) const {
  Claim updated = claim.value_or(Claim{});
  updated.oid = existing().oid;
  updated.filenode = existing().filenode;
  updated.created = created;
  updated.phase = phase;
  updated.rules = static_cast<std::int64_t>(rules->fingerprint());
  updated.key = key();
  updated.table = name;
  updated.source_table = relation->id;
  updated.columns.clear();
  updated.numbers.clear();
  updated.required.clear();
  for (const Column& column : relation->columns) {
    updated.columns[get_column_name(column.name)] = requested_type(column);
    if (column.number != 0) updated.numbers[column_name(column.name)] = column.number;
    if (column.not_null && is_replica()) updated.required.push_back(column.number);
  }
  return updated;
}

Claim Table::updated_claim(Phase phase, const TableHeader& header) const {
  Claim updated = updated_claim(phase);
  updated.generation = header.generation;
  updated.sequence = header.sequence.value_or(header.highest_key.value_or(0));
  return updated;
}

std::string requested_type(const Column& column) {
  if (column.origin == ColumnOrigin::undecided) return "";
  if (!column.expression.empty())
    return fmt::format("{} GENERATED ALWAYS AS ({}) STORED", column.sql_type, column.expression);
  return column.sql_type.empty() ? std::string(postgres_type(column.type)) : column.sql_type;
}

}  // namespace rowtide::postgres

#include "sources/sqlite/referenced_types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "change/sql_type.hpp"
#include "change/text.hpp"
#include "sources/sqlite/column_type.hpp"

namespace rowtide::sqlite {
namespace {

constexpr int key_sample_size = 100;

struct ColumnReference {
  const TableSchema* table = nullptr;
  const ColumnSchema* column = nullptr;
};

/// By referencing column.
using References = std::map<const ColumnSchema*, ColumnReference>;

const ColumnSchema* find_column(const TableSchema& table, std::string_view name) {
  const auto column = std::ranges::find_if(
      table.columns, [&](const ColumnSchema& candidate) { return equals_ignoring_case(candidate.name, name); });
  return column != table.columns.end() ? &*column : nullptr;
}

References read_references(const Database& database, const Schema& schema) {
  std::map<std::string, const TableSchema*> tables;
  for (const auto& [name, table] : schema) tables[lower_case(name)] = &table;
  References references;
  Statement parts(database, R"(SELECT "from", "table", "to", seq FROM pragma_foreign_key_list(?1, 'main'))");
  for (const auto& [name, table] : schema) {
    for (parts.bind({Value::text(name)}); parts.step();) {
      const auto found = tables.find(lower_case(parts.text(1)));
      if (found == tables.end()) continue;
      const TableSchema& parent = *found->second;
      const auto part = static_cast<std::size_t>(parts.integer(3));
      const bool is_primary_key = parts.value(2).is_null() && part < parent.primary_key.size();
      const ColumnSchema* key =
          is_primary_key ? &parent.columns[parent.primary_key[part].column] : find_column(parent, parts.text(2));
      const ColumnSchema* column = find_column(table, parts.text(0));
      const bool is_rowid = table.key_is_rowid && column == &table.columns[table.primary_key.front().column];
      if (key != nullptr && column != nullptr && !is_rowid) references[column] = {&parent, key};
    }
  }
  return references;
}

/// Empty if it is not known, or is one that no other column can take.
std::string find_key_type(const Database& database, const Plan& plan, const ColumnReference& key) {
  const TableRules& rules = plan.rules(key.table->name);
  if (const auto pinned = rules.types.find(key.column->name); pinned != rules.types.end()) {
    const ColumnType& type = pinned->second;
    return !type.time_unit && (type.type != Type::other || type.sql_type == "uuid") ? type.sql_type : "";
  }
  ColumnTyper typer(*key.column);
  Statement sample(database, fmt::format("SELECT {} FROM {} LIMIT {}", quote_name(key.column->name),
                                         quote_name(key.table->name), key_sample_size));
  while (sample.step()) typer.observe(sample.value(0));
  const Column column = typer.describe_column();
  if (column.origin == ColumnOrigin::undecided) return "";
  return column.sql_type.empty() ? std::string(postgres_type(column.type)) : column.sql_type;
}

}  // namespace

void resolve_referenced_types(const Database& database, const Plan& plan, Schema& schema) {
  const References references = read_references(database, schema);
  std::map<const ColumnSchema*, std::string> key_types;
  for (auto& [name, table] : schema) {
    for (ColumnSchema& column : table.columns) {
      if (!plan.rules(name).enabled || !references.contains(&column)) continue;
      // A key may itself be a foreign key, even in a cycle.
      ColumnReference key = references.at(&column);
      for (std::size_t depth = 0; depth < references.size() && references.contains(key.column) &&
                                  !plan.rules(key.table->name).types.contains(key.column->name);
           ++depth) {
        key = references.at(key.column);
      }
      const auto [type, is_new] = key_types.try_emplace(key.column);
      if (is_new) type->second = find_key_type(database, plan, key);
      column.referenced_type = type->second;
    }
  }
}

}  // namespace rowtide::sqlite

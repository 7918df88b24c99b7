#include <fmt/format.h>

#include <ranges>

#include "change/text.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/structure/builder.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::string_view not_valid = " NOT VALID";

constexpr const char* select_columns = R"(
  SELECT (SELECT json_agg(attname ORDER BY place) FROM unnest(conkey) WITH ORDINALITY k(number, place), pg_attribute
          WHERE attrelid = conrelid AND attnum = number)
  FROM pg_constraint WHERE contype = 'f' AND conrelid = $1::regclass AND confrelid = $2::regclass)";

/// Quoted, with `prefix` before each. Empty unless all are copied.
std::string column_list(const Table& table, const std::vector<std::string>& names, const std::string& prefix = "") {
  std::vector<std::string> quoted;
  for (const std::string& name : names) {
    const TargetColumn* column = copied_column(table, name);
    if (column == nullptr) return "";
    quoted.push_back(prefix + quote_name(column->name));
  }
  return fmt::format("{}", fmt::join(quoted, ", "));
}

void build(Builder& builder, const Table& table, const ForeignKey& key) {
  pg::Connection& connection = builder.session.connection;
  const std::string what =
      fmt::format("{}: the foreign key ({}) to {}", table.name, fmt::join(key.columns, ", "), key.parent.table);
  const std::optional<Table> parent = builder.find(key.parent);
  if (!parent) return builder.leave_out(what, "that table is not copied");
  const std::string columns = column_list(table, key.columns);
  const std::string parent_columns = column_list(*parent, key.parent_columns);
  if (columns.empty() || parent_columns.empty()) return builder.leave_out(what, "a column is not copied");
  for (const pg::ResultRow& row : connection.query(select_columns, {table.sql, parent->sql})) {
    if (column_list(table, row.texts(0)) == columns) return;
  }

  std::uint64_t orphans = 0;
  std::vector<std::string> conditions;
  for (const auto& [column, parent_column] : std::views::zip(key.columns, key.parent_columns)) {
    conditions.push_back(fmt::format("{} {} {}", column_list(*parent, {parent_column}, "p."),
                                     copied_column(*parent, parent_column)->equality_operator,
                                     column_list(table, {column}, "t.")));
  }
  const std::string count_orphans =
      fmt::format("SELECT count(*) FROM {} t WHERE num_nulls({}) = 0 AND NOT EXISTS (SELECT FROM {} p WHERE {})",
                  table.only(), column_list(table, key.columns, "t."), parent->only(), fmt::join(conditions, " AND "));
  if (!builder.attempt(what, [&] { orphans = connection.execute(count_orphans).front().count(0); })) return;
  const std::string statement =
      fmt::format("ALTER TABLE {} ADD {}FOREIGN KEY ({}) REFERENCES {} ({}){}{}", table.sql,
                  key.name.empty() ? "" : fmt::format("CONSTRAINT {} ", quote_name(key.name)), columns, parent->sql,
                  parent_columns, key.options, orphans != 0 && !key.options.ends_with(not_valid) ? not_valid : "");
  if (builder.run(what, statement) && orphans != 0) {
    builder.leave_out(what,
                      fmt::format("{}, so it is NOT VALID and checks only new rows", log::count(orphans, "orphan")));
  }
}

}  // namespace

void build_foreign_keys(Builder& builder, const Table& table, const TableStructure& wanted) {
  for (const ForeignKey& key : wanted.foreign_keys) build(builder, table, key);
}

}  // namespace rowtide::postgres

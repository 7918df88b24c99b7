#include "sinks/postgres/inheritance.hpp"

#include <algorithm>

#include "change/json_text.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {
namespace {

// A child must have each of its parent's columns, and be no more lenient about NULL.
constexpr const char* select_statements = R"(
  SELECT format('ALTER TABLE %s NO INHERIT %s', $1::regclass, inhparent::regclass)
  FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
  WHERE inhrelid = $1::regclass AND NOT relispartition AND inhparent NOT IN (SELECT to_regclass(n) FROM json_array_elements_text($2) n WHERE to_regclass(n) IS NOT NULL)
  UNION ALL
  SELECT format('ALTER TABLE %s %s INHERIT %s', $1::regclass,
                string_agg(format('ALTER %I SET NOT NULL, ', p.attname), '') FILTER (WHERE p.attnotnull), p.attrelid::regclass)
  FROM json_array_elements_text($2) name JOIN pg_attribute p ON p.attrelid = to_regclass(name) AND p.attnum > 0 AND NOT p.attisdropped
    LEFT JOIN pg_attribute c ON c.attrelid = $1::regclass AND (c.attname, c.atttypid, c.atttypmod) = (p.attname, p.atttypid, p.atttypmod)
  WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = $1::regclass AND inhparent = p.attrelid)
  GROUP BY p.attrelid HAVING count(c.attname) = count(*))";

}  // namespace

bool follow_inheritance(pg::Connection& connection, const Plan& plan, const Table& table) {
  const auto is_inherited = [](const TargetColumn& column) { return !column.declared_in.empty(); };
  if (!table.created ||
      (table.relation->parents.empty() && std::ranges::none_of(table.existing().columns, is_inherited)))
    return false;
  std::string names;
  for (const auto& [schema, name] : table.relation->parents) {
    names += names.empty() ? "" : ",";
    append_json_string(names, qualified(plan.keeps_schemas ? schema : plan.schema, name));
  }
  const pg::Result statements = connection.query(select_statements, {table.sql, '[' + names + ']'});
  for (const pg::ResultRow& row : statements) connection.attempt([&] { connection.execute(row.text(0)); });
  return !statements.empty();
}

}  // namespace rowtide::postgres

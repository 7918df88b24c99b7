#include "sources/postgres/user_types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "change/text.hpp"

namespace rowtide::pgsource {
namespace {

constexpr Oid first_user_object = 16'384;

// The placeholder is the column of pg_range for the multirange type, which PostgreSQL 13 lacks.
constexpr const char* select_type = R"(
  SELECT typtype, nspname, typname,
    (SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
     WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e' AND typelem = 0),
    json_agg(part ORDER BY position) FILTER (WHERE part IS NOT NULL),
    json_agg(dependency::text) FILTER (WHERE dependency IS NOT NULL),
    json_agg(version ORDER BY position) FILTER (WHERE version IS NOT NULL)
  FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace LEFT JOIN LATERAL (
    SELECT enumlabel::text, enumsortorder, NULL::oid, e.oid || ':' || e.xmin FROM pg_enum e WHERE enumtypid = t.oid UNION ALL
    SELECT format('%I %s', attname, format_type(atttypid, atttypmod)), attnum, atttypid, attnum || ':' || a.xmin
      FROM pg_attribute a WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped UNION ALL
    SELECT NULL, 0, NULL, relnatts::text FROM pg_class c WHERE c.oid = typrelid UNION ALL
    SELECT format_type(typbasetype, typtypmod), 0, typbasetype, NULL WHERE typtype = 'd' UNION ALL
    SELECT format_type(rngsubtype, NULL), 0, rngsubtype, NULL FROM pg_range WHERE rngtypid = t.oid UNION ALL
    SELECT format_type(m.oid, NULL), 1, NULL, NULL FROM pg_range JOIN pg_type m ON m.oid = {0} WHERE rngtypid = t.oid
      AND (m.typnamespace, m.typname::text) <> (t.typnamespace, CASE WHEN t.typname ~ 'range'
        THEN regexp_replace(t.typname, 'range', 'multirange') ELSE t.typname || '_multirange' END) UNION ALL
    SELECT NULL, 0, rngtypid, NULL FROM pg_range WHERE {0} = t.oid UNION ALL
    SELECT NULL, 0, typelem, NULL WHERE typelem <> 0) parts(part, position, dependency, version) ON true
  WHERE t.oid = $1 GROUP BY t.oid, typtype, typname, typelem, nspname)";

// PostgreSQL 15 and later record an expression's dependencies on its pg_attrdef row, and older versions on the column.
constexpr const char* select_expression_extensions = R"(
  SELECT DISTINCT attrelid, attnum, nspname, extname
  FROM pg_attrdef e JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum AND attgenerated <> '', LATERAL (
      SELECT refclassid, refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = e.oid UNION
      SELECT refclassid, refobjid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = attrelid AND objsubid = attnum) used
    JOIN pg_depend member ON member.classid = used.refclassid AND member.objid = used.refobjid AND member.deptype = 'e'
    JOIN pg_extension x ON x.oid = member.refobjid JOIN pg_namespace n ON n.oid = extnamespace
  WHERE used.refclassid <> 'pg_class'::regclass ORDER BY 1, 2, 4)";

}  // namespace

void UserTypes::Dependencies::merge(const Dependencies& other) {
  for (const UserType& type : other.types) {
    if (!std::ranges::contains(types, type)) types.push_back(type);
  }
  versions.insert_range(other.versions);
}

UserTypes::UserTypes(pg::Connection& connection) : connection_(connection) {
  for (const pg::ResultRow& row : connection_.execute(select_expression_extensions)) {
    by_generated_column_[{row.oid(0), static_cast<int>(row.integer(1))}].types.push_back(
        {.kind = UserType::Kind::extension, .schema = row.text(2), .parts = {row.text(3)}});
  }
}

void UserTypes::add_to(SourceTable& table) {
  Dependencies dependencies;
  for (const auto& [column, facts] : std::views::zip(table.relation.columns, table.facts)) {
    dependencies.merge(get_dependencies(facts.type));
    if (!column.expression.empty()) dependencies.merge(by_generated_column_[{table.relation.id, column.number}]);
  }
  table.relation.types = std::move(dependencies.types);
  table.type_versions = std::move(dependencies.versions);
}

// NOLINTBEGIN(misc-no-recursion): no type can contain itself.

const UserTypes::Dependencies& UserTypes::get_dependencies(Oid type) {
  if (!by_type_.contains(type))
    by_type_.emplace(type, type < first_user_object ? Dependencies{} : read_dependencies(type));
  return by_type_.at(type);
}

UserTypes::Dependencies UserTypes::read_dependencies(Oid type) {
  using enum UserType::Kind;
  static const std::map<std::string, UserType::Kind> kinds{
      {"e", enumeration}, {"d", domain}, {"c", composite}, {"r", range}};
  const std::string query =
      fmt::format(select_type, PQserverVersion(connection_.get()) >= 140'000 ? "rngmultitypid" : "0");
  Dependencies dependencies;
  for (const pg::ResultRow& row : connection_.query(query, {std::to_string(type)})) {
    if (!row.is_null(3)) return {.types = {{extension, row.text(1), row.text(2), {row.text(3)}}}};
    for (const std::string& dependency : row.texts(5))
      dependencies.merge(get_dependencies(parse_number<Oid>(dependency).value_or(0)));
    const auto kind = kinds.find(row.text(0));
    if (kind == kinds.end()) continue;
    const UserType& definition = dependencies.types.emplace_back(kind->second, row.text(1), row.text(2), row.texts(4));
    if (definition.kind == composite) dependencies.versions[type] = {{"", row.text(6)}};
    if (definition.kind == enumeration)
      dependencies.versions[type] = std::views::zip(definition.parts, row.texts(6)) | std::ranges::to<TypeVersion>();
  }
  return dependencies;
}

// NOLINTEND(misc-no-recursion)

}  // namespace rowtide::pgsource

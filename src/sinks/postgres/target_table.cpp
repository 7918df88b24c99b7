#include "sinks/postgres/target_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "change/text.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {

Type family_of(TypeId type) {
  switch (type) {
    case TypeId::boolean: return Type::boolean;
    case TypeId::bytea: return Type::bytes;
    case TypeId::int2:
    case TypeId::int4:
    case TypeId::int8: return Type::integer;
    case TypeId::name:
    case TypeId::bpchar:
    case TypeId::varchar:
    case TypeId::text: return Type::text;
    case TypeId::json:
    case TypeId::jsonb: return Type::json;
    case TypeId::float4:
    case TypeId::float8: return Type::real;
    case TypeId::date: return Type::date;
    case TypeId::timestamp: return Type::timestamp;
    case TypeId::timestamptz: return Type::timestamptz;
    case TypeId::numeric: return Type::numeric;
    default: return Type::other;
  }
}

SqlType get_sql_type(const TargetColumn& column) {
  const SqlType type = SqlType::parse(column.sql_type);
  // A user's type may have a name that is only an alias of a built-in one.
  return type.is_array || type.family == family_of(column.type_id) ? type
                                                                   : SqlType{.family = family_of(column.type_id)};
}

const TargetColumn* TargetTable::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &TargetColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<const TargetTable*> find_tables(const TargetTables& tables, std::string_view label) {
  if (const auto table = tables.find(label); table != tables.end()) return {&table->second};
  std::vector<const TargetTable*> matches;
  for (const auto& [other_label, table] : tables) {
    if (table.is_table && equals_ignoring_case(other_label, label)) matches.push_back(&table);
  }
  return matches;
}

std::vector<TargetForeignKey> read_foreign_keys(pg::Connection& connection, const Plan& plan,
                                                const TargetTable& table) {
  std::vector<TargetForeignKey> keys;
  for (const pg::ResultRow& row : connection.query(R"(
      SELECT conname, convalidated,
        (SELECT json_agg(format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) ORDER BY index)
         FROM unnest(conpfeqop) WITH ORDINALITY operators(id, index) JOIN pg_operator ON oid = id),
        c.oid, CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END, nspname, relname,
        (SELECT json_agg(attname ORDER BY index) FROM unnest(side.numbers) WITH ORDINALITY columns(number, index)
           JOIN pg_attribute ON attrelid = c.oid AND attnum = number), is_parent, confdeltype NOT IN ('a', 'r')
      FROM pg_constraint k, LATERAL (VALUES (false, conrelid, conkey), (true, confrelid, confkey)) side(is_parent, id, numbers)
        JOIN pg_class c ON c.oid = side.id JOIN pg_namespace n ON n.oid = relnamespace
      WHERE contype = 'f' AND conparentid = 0 AND $1 IN (conrelid, confrelid) ORDER BY k.oid, is_parent)",
                                                   {std::to_string(table.oid)})) {
    if (!row.flag(8))
      keys.push_back({.name = row.text(0),
                      .operators = row.texts(2),
                      .is_validated = row.flag(1),
                      .has_delete_action = row.flag(9)});
    (row.flag(8) ? keys.back().parent : keys.back().child) =
        TargetForeignKey::Side{.oid = row.integer(3),
                               .table = row.text(4) + qualified(row.text(5), row.text(6)),
                               .label = label(plan, row.text(5), row.text(6)),
                               .columns = row.texts(7)};
  }
  return keys;
}

TargetTables reflect_target(pg::Connection& connection, const Plan& plan, std::span<const std::string> only) {
  std::string wanted = plan.keeps_schemas ? "nspname !~ '^(pg_|information_schema$|rowtide$)'"
                                          : "nspname = " + pg::quote_literal(plan.schema);
  std::vector<std::string> oids;
  for (const std::string& name : only) oids.push_back(fmt::format("to_regclass({})", pg::quote_literal(name)));
  if (!only.empty()) wanted = fmt::format("c.oid = ANY (ARRAY[{}]::oid[])", fmt::join(oids, ", "));
  wanted += " AND n.oid = c.relnamespace AND c.relkind IN ('r', 'p', 'v', 'm', 'f')";
  TargetTables tables;
  for (const pg::ResultRow& row : connection.execute(R"(
      SELECT c.relname, c.oid, c.relfilenode, c.relkind IN ('r', 'p'),
        (SELECT conname FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'),
        EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid),
        c.relhastriggers AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgconstrrelid <> 0),
        c.relhastriggers AND EXISTS (SELECT FROM pg_trigger t LEFT JOIN pg_constraint k ON k.oid = t.tgconstraint
          WHERE tgrelid = c.oid AND (NOT tgisinternal OR k.confrelid = c.oid AND k.confdeltype NOT IN ('a', 'r'))),
        (SELECT string_agg(confrelid::text, ' ' ORDER BY confrelid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f'),
        (c.relhastriggers OR c.relkind = 'p') AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) || c.oid)
          AND NOT tgisinternal AND tgenabled = 'O'),
        current_setting('session_replication_role') <> 'replica', nspname, c.relkind = 'p',
        CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid ELSE 0 END,
        (c.relhastriggers OR c.relkind = 'p') AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) || c.oid)
          AND NOT tgisinternal AND tgenabled IN ('O', 'R'))
      FROM pg_namespace n, pg_class c WHERE )" + wanted)) {
    TargetTable& table = tables[label(plan, row.text(11), row.text(0))];
    table = {.schema = row.text(11),
             .name = row.text(0),
             .oid = row.integer(1),
             .filenode = row.integer(2),
             .is_table = row.flag(3),
             .is_partitioned = row.flag(12),
             .root = row.integer(13),
             .primary_key_name = row.text(4),
             .has_index = row.flag(5),
             .has_foreign_keys = row.flag(6),
             // SQLite does not enforce foreign keys by default.
             .linked = row.flag(6) && (row.flag(10) || plan.source_kind == SourceKind::sqlite),
             .fires_triggers = row.flag(9) && row.flag(10),
             .has_triggers = row.flag(14),
             .deletes_have_effects = row.flag(7) && row.flag(10)};
    std::istringstream parents(row.text(8));
    for (std::int64_t parent = 0; parents >> parent;) table.parents.push_back(parent);
  }
  if (tables.empty()) return tables;

  for (const pg::ResultRow& row : connection.execute(R"(
      SELECT c.relname, a.attname, format_type(base.type, base.modifier), base.type,
        a.attgenerated <> '', a.attnotnull,
        EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND a.attnum = ANY (indkey)),
        EXISTS (SELECT FROM pg_depend d WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid
          AND refobjsubid = a.attnum AND (deptype = 'n' AND classid <> 'pg_constraint'::regclass
            OR classid = 'pg_constraint'::regclass AND (SELECT contype = 'f' FROM pg_constraint WHERE oid = d.objid))),
        (SELECT typtype = 'e' FROM pg_type WHERE oid = base.type), a.attidentity = 'a', nspname,
        CASE WHEN a.attinhcount > 0 THEN (
          WITH RECURSIVE line(id) AS (SELECT c.oid UNION SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = id)
          SELECT min(id)::regclass FROM line JOIN pg_attribute d ON d.attrelid = id
          WHERE d.attname = a.attname AND d.attinhcount = 0) END,
        format_type(base.type, -1),
        coalesce((SELECT format('OPERATOR(%s.=)', oprnamespace::regnamespace) FROM pg_operator
                  WHERE base.type >= 16384 AND oprname = '=' AND oprleft = base.type AND oprright = base.type LIMIT 1), '='),
        a.atthasdef AND a.attgenerated = ''
      FROM pg_namespace n, pg_class c JOIN pg_attribute a ON a.attrelid = c.oid, LATERAL (
        SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE oid END, CASE typtype WHEN 'd' THEN typtypmod ELSE a.atttypmod END
        FROM pg_type WHERE oid = a.atttypid) base(type, modifier)
      WHERE a.attnum > 0 AND NOT a.attisdropped AND )" +
                                                     wanted + " ORDER BY a.attnum")) {
    const auto table = tables.find(label(plan, row.text(10), row.text(0)));
    if (table == tables.end()) continue;
    table->second.columns.push_back({.name = row.text(1),
                                     .sql_type = row.text(2),
                                     .type_id = static_cast<TypeId>(row.integer(3)),
                                     .generated = row.flag(4),
                                     .is_enum = row.flag(8),
                                     .is_fixed = row.flag(9),
                                     .not_null = row.flag(5),
                                     .has_default = row.flag(14),
                                     .in_primary_key = row.flag(6),
                                     .has_dependents = row.flag(7),
                                     .declared_in = row.text(11),
                                     .unconstrained_type = row.text(12),
                                     .equality_operator = row.text(13)});
  }
  return tables;
}

}  // namespace rowtide::postgres

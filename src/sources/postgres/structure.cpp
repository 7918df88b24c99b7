#include "sources/postgres/structure.hpp"

#include <fmt/core.h>

#include <map>

#include "sources/postgres/source_catalog.hpp"

namespace rowtide::pgsource {
namespace {

constexpr const char* select_column_constraints = R"(
  SELECT attrelid, attname, attnotnull, CASE attgenerated WHEN '' THEN pg_get_expr(adbin, adrelid) END
  FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE attnum > 0 AND NOT attisdropped AND attrelid >= 16384 ORDER BY attrelid, attnum)";

constexpr const char* select_constraints = R"(
  SELECT conrelid, conname, pg_get_constraintdef(oid) FROM pg_constraint
  WHERE contype IN ('p', 'u', 'x', 'c') ORDER BY contype <> 'p', conname)";

constexpr const char* select_indexes = R"(
  SELECT indrelid, relname, indisunique, substr(definition, strpos(definition, ' USING ' || quote_ident(amname) || ' (') + 1)
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam, pg_get_indexdef(indexrelid) definition
  WHERE indisvalid AND indrelid >= 16384
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')
  ORDER BY indisunique DESC, relname)";

constexpr const char* select_foreign_keys = R"(
  SELECT conrelid, conname, names.own, nspname, relname, confrelid, names.parents,
    substring(pg_get_constraintdef(k.oid) FROM '\)( (MATCH|ON UPDATE|ON DELETE|DEFERRABLE|NOT VALID).*)$')
  FROM pg_constraint k JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (
    SELECT json_agg(a.attname ORDER BY place), json_agg(b.attname ORDER BY place)
    FROM unnest(conkey, confkey) WITH ORDINALITY pair(own, parent, place), pg_attribute a, pg_attribute b
    WHERE (a.attrelid, a.attnum, b.attrelid, b.attnum) = (conrelid, own, confrelid, parent)) names(own, parents)
  WHERE contype = 'f' AND conparentid = 0 ORDER BY conname)";

constexpr const char* select_sequences = R"(
  SELECT c.oid, nspname, relname, c.oid::regclass, format_type(seqtypid, NULL),
    format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s%s', seqincrement, seqmin, seqmax, seqstart, seqcache,
      CASE WHEN seqcycle THEN ' CYCLE' END),
    seqincrement < 0, has_sequence_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
    EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('a', 'i', 'e'))
  FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
  WHERE nspname !~ '^(pg_|rowtide$)' ORDER BY 2, 3)";

// The last column is a Counter::Kind.
constexpr const char* select_counters = R"(
  SELECT attrelid, attname, seqrelid, min(CASE attidentity WHEN 'd' THEN 0 WHEN 'a' THEN 1 ELSE kind END)
  FROM (SELECT refobjid, refobjsubid, objid, 2 FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')
        UNION ALL SELECT adrelid, adnum, refobjid, 3 FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
        WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass) link(relation, number, sequence, kind)
    JOIN pg_attribute ON attrelid = relation AND attnum = number JOIN pg_sequence ON seqrelid = sequence
  GROUP BY 1, 2, 3 ORDER BY 1, 2, 3)";

// Each with the table that it is on, or zero.
constexpr const char* select_the_rest = R"(
  WITH object(relation, class, id) AS (
    SELECT 0::oid, tableoid, oid FROM pg_class WHERE relkind IN ('v', 'm', 'f') OR relkind = 'r' AND relpersistence = 'u'
    UNION ALL SELECT 0, tableoid, oid FROM pg_proc
    UNION ALL SELECT 0, tableoid, oid FROM pg_constraint WHERE contypid <> 0
    UNION ALL SELECT tgrelid, tableoid, oid FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT polrelid, tableoid, oid FROM pg_policy
    UNION ALL SELECT ev_class, tableoid, oid FROM pg_rewrite
    UNION ALL SELECT pg_partition_root(indrelid), c.tableoid, c.oid FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      JOIN pg_class t ON t.oid = indrelid WHERE t.relispartition AND NOT c.relispartition)
  SELECT relation, 'the ' || pg_describe_object(class, id, 0) FROM object
  WHERE id >= 16384 AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = id AND deptype IN ('e', 'i'))
  UNION ALL SELECT attrelid, format('%s: the collation %s of %s', attrelid::regclass, attcollation::regcollation, attname)
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attcollation <> typcollation AND attrelid >= 16384
  ORDER BY 2)";

class StructureReader {
 public:
  explicit StructureReader(pg::Connection& connection) : connection_(connection) {}

  Structure read(const Plan& plan) {
    for (const auto& [id, table] : read_tables(connection_, plan, plan.publication)) {
      places_[id] = found_.tables.size();
      found_.tables.push_back({.relation = {.schema = table.relation.schema,
                                            .table = table.relation.table,
                                            .id = id,
                                            .partitions = table.relation.partitions}});
    }
    for_tables(select_column_constraints, [](TableStructure& table, const pg::ResultRow& row) {
      if (row.flag(2)) table.not_null.push_back(row.text(1));
      if (!row.is_null(3)) table.defaults.push_back({row.text(1), {Term::Kind::sql, row.text(3)}});
    });
    for_tables(select_constraints, [](TableStructure& table, const pg::ResultRow& row) {
      table.constraints.push_back({row.text(1), row.text(2)});
    });
    for_tables(select_indexes, [](TableStructure& table, const pg::ResultRow& row) {
      table.indexes.push_back({.name = row.text(1), .unique = row.flag(2), .definition = row.text(3)});
    });
    for_tables(select_foreign_keys, [](TableStructure& table, const pg::ResultRow& row) {
      const Relation parent{.schema = row.text(3), .table = row.text(4), .id = row.oid(5)};
      table.foreign_keys.push_back({row.text(1), row.texts(2), parent, row.texts(6), row.text(7)});
    });
    read_sequences();
    for (const pg::ResultRow& row : connection_.execute(select_the_rest)) {
      if (row.oid(0) == 0 || places_.contains(row.oid(0))) found_.left_out.push_back(row.text(1));
    }
    return std::move(found_);
  }

 private:
  /// Visits the rows whose first column is a selected table.
  template <typename Visit>
  void for_tables(const char* query, const Visit& visit) {
    for (const pg::ResultRow& row : connection_.execute(query)) {
      if (const auto place = places_.find(row.oid(0)); place != places_.end()) visit(found_.tables[place->second], row);
    }
  }

  void read_sequences() {
    std::map<Oid, Sequence> sequences;
    for (const pg::ResultRow& row : connection_.execute(select_sequences)) {
      Sequence& sequence = sequences[row.oid(0)] = {.schema = row.text(1),
                                                    .name = row.text(2),
                                                    .reference = pg::quote_literal(row.text(3)) + "::regclass",
                                                    .type = row.text(4),
                                                    .options = row.text(5),
                                                    .descending = row.flag(6)};
      if (row.flag(7)) {
        const pg::Result state = connection_.execute("SELECT last_value, is_called FROM " + row.text(3));
        sequence.value = state.front().integer(0);
        sequence.value_is_used = state.front().flag(1);
      }
      if (!row.flag(8)) found_.sequences.push_back(sequence);
    }
    for_tables(select_counters, [&](TableStructure& table, const pg::ResultRow& row) {
      table.counters.push_back({row.text(1), static_cast<Counter::Kind>(row.integer(3)), sequences[row.oid(2)]});
    });
  }

  pg::Connection& connection_;
  Structure found_;
  std::map<Oid, std::size_t> places_;
};

}  // namespace

Structure read_structure(pg::Connection& connection, const Plan& plan) {
  return StructureReader(connection).read(plan);
}

}  // namespace rowtide::pgsource

#include "sinks/postgres/foreign_key_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "change/text.hpp"

namespace rowtide::postgres {
namespace {

std::string format_child_columns(const TargetForeignKey& key) {
  std::vector<std::string> columns;
  for (const std::string& column : key.child.columns) columns.push_back("t." + quote_name(column));
  return fmt::to_string(fmt::join(columns, ", "));
}

/// Raises an error for the first of `rows`, a FROM and a WHERE clause for the child table with the alias `t`.
std::string format_raise(const TargetForeignKey& key, const std::string& rows, const std::string& message) {
  return fmt::format(R"(
    SELECT concat_ws(', ', {}) INTO violation {} LIMIT 1;
    IF FOUND THEN RAISE foreign_key_violation USING MESSAGE = {}, CONSTRAINT = {}, DETAIL = {} || violation || ')'; END IF;)",
                     format_child_columns(key), rows,
                     pg::quote_literal(fmt::format(R"({} violates foreign key constraint "{}")", message, key.name)),
                     pg::quote_literal(key.name),
                     pg::quote_literal(fmt::format("Key ({})=(", fmt::join(key.child.columns, ", "))));
}

std::string format_orphan_check(const TargetForeignKey& key, const std::string& rows, const std::string& message) {
  return format_raise(key,
                      fmt::format("{} AND num_nulls({}) = 0 AND NOT EXISTS (SELECT FROM {} p WHERE {})", rows,
                                  format_child_columns(key), key.parent.table, format_match(key, "p", "t")),
                      message);
}

}  // namespace

std::string format_match(const TargetForeignKey& key, std::string_view parent, std::string_view child) {
  std::vector<std::string> tests;
  for (const auto& [parent_column, equals, child_column] :
       std::views::zip(key.parent.columns, key.operators, key.child.columns)) {
    tests.push_back(
        fmt::format("{}.{} {} {}.{}", parent, quote_name(parent_column), equals, child, quote_name(child_column)));
  }
  return fmt::to_string(fmt::join(tests, " AND "));
}

Stage* find_stage(std::span<Stage* const> group, std::int64_t oid) {
  const auto stage = std::ranges::find(group, oid, [](Stage* member) { return member->table().existing().oid; });
  return stage != group.end() ? *stage : nullptr;
}

std::string format_cascade_check(const TargetForeignKey& key, Stage& parent, const Stage* child,
                                 std::string_view condition) {
  const auto parent_columns = parent.sql().get_staged_columns(key.parent.columns);
  if (!parent_columns || parent.counts().deletes == 0 || parent.table().is_archive()) return "";
  std::string rows = fmt::format("FROM {} t, {} p, {} s WHERE s.op = 'd' AND {} AND {}", key.child.table,
                                 key.parent.table, parent.sql().name(), condition, format_match(key, "p", "t"));
  for (const std::string& column : parent.table().key()) {
    rows +=
        fmt::format(" AND p.{} {} s.{}", quote_name(column), parent.table().existing().find(column)->equality_operator,
                    parent.sql().get_staged_column(column).value());
  }
  if (const auto child_columns = child != nullptr ? child->sql().get_staged_columns(key.child.columns) : std::nullopt) {
    TargetForeignKey staged_key = key;
    staged_key.child.columns = *child_columns;
    rows += fmt::format(
        " AND NOT EXISTS (SELECT FROM {} s WHERE {} AND {} AND (s.op = 'd' OR s.op <> 'x' AND ({}) IS NOT TRUE))",
        child->sql().name(), child->sql().same_key(), condition, format_match(staged_key, "p", "s"));
  }
  return format_raise(key, rows,
                      fmt::format(R"(delete on table "{}" would change rows of "{}" that the source keeps, and so)",
                                  parent.table().name, key.child.label));
}

std::string format_foreign_key_check(const TargetForeignKey& key, Stage& stage, std::string_view condition) {
  const Table& table = stage.table();
  const StageSql& sql = stage.sql();
  const Stage::Counts& counts = stage.counts();
  std::string check;
  if (key.child.oid == table.existing().oid && counts.inserts + counts.updates != 0) {
    check += format_orphan_check(key, fmt::format("{} AND {}", sql.from_written(), condition),
                                 fmt::format(R"(insert or update on table "{}")", table.name));
  }
  if (key.parent.oid != table.existing().oid) return check;
  const std::string message = fmt::format(R"(update or delete on table "{}")", table.name);
  const std::string children = fmt::format("FROM {} t", key.child.table);
  if (std::ranges::is_permutation(key.parent.columns, table.key())) {
    if (counts.deletes == 0) return check;
    TargetForeignKey staged_key = key;
    staged_key.parent.columns = sql.get_staged_columns(key.parent.columns).value();
    check += format_orphan_check(key,
                                 fmt::format("{}, {} s WHERE s.op = 'd' AND {} AND {}", children, sql.name(), condition,
                                             format_match(staged_key, "s", "t")),
                                 message);
  } else if (key.is_validated && counts.deletes + counts.updates != 0) {
    // The stage does not have the values that the referenced columns had before.
    check += format_orphan_check(key, children + " WHERE true", message);
  }
  return check;
}

}  // namespace rowtide::postgres

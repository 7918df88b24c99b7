#include "sinks/postgres/blocked_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/text.hpp"
#include "pipeline/stop.hpp"
#include "sinks/postgres/foreign_key_check.hpp"

namespace rowtide::postgres {
namespace {

constexpr const char* select_unique_columns = R"(
  SELECT json_agg(attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])
  WHERE indrelid = $1 AND indisunique AND NOT indisprimary AND indexprs IS NULL AND indpred IS NULL GROUP BY indexrelid)";

/// A blocked row can block others.
void repeat_while_rows_change(Session& session, const std::vector<std::string>& statements) {
  // No statistics cover the rows that this transaction has written, so the planner would compare all pairs of them.
  session.connection.execute("SET LOCAL enable_nestloop = off");
  for (std::uint64_t row_count = 1; row_count != 0; throw_if_stopped()) {
    row_count = 0;
    for (const std::string& statement : statements) row_count += session.connection.execute(statement).affected();
  }
  session.connection.execute("RESET enable_nestloop");
}

std::optional<std::string> format_orphan_update(const TargetForeignKey& key, Stage& child,
                                                std::span<Stage* const> group) {
  const auto child_columns = child.sql().get_staged_columns(key.child.columns);
  if (!child_columns) return std::nullopt;
  TargetForeignKey staged_key = key;
  staged_key.child.columns = *child_columns;
  std::string condition =
      fmt::format("num_nulls(c.{}) = 0 AND NOT EXISTS (SELECT FROM {} p WHERE {})", fmt::join(*child_columns, ", c."),
                  key.parent.table, format_match(staged_key, "p", "c"));
  const Stage* parent = find_stage(group, key.parent.oid);
  if (const auto parent_columns =
          parent != nullptr ? parent->sql().get_staged_columns(key.parent.columns) : std::nullopt) {
    staged_key.parent.columns = *parent_columns;
    condition += fmt::format(" AND NOT EXISTS (SELECT FROM {} s WHERE {} AND {})", parent->sql().name(),
                             is_unblocked_orphan, format_match(staged_key, "s", "c"));
  }
  return fmt::format(
      "UPDATE {} c SET is_blocked = true WHERE error_code = '23503' AND op <> 'd' AND is_blocked IS NULL AND {}",
      child.sql().name(), condition);
}

}  // namespace

void mark_blocked_duplicates(Session& session, Stage& stage) {
  const Table& table = stage.table();
  const StageSql& sql = stage.sql();
  std::vector<std::string> statements;
  for (const pg::ResultRow& index :
       session.connection.query(select_unique_columns, {std::to_string(table.existing().oid)})) {
    std::vector<std::string> tests;
    for (const std::string& column : index.texts(0)) {
      const std::optional<std::string> staged = sql.get_staged_column(column);
      tests.push_back(staged ? fmt::format("t.{} {} c.{}", quote_name(column),
                                           table.existing().find(column)->equality_operator, *staged)
                             : "false");
    }
    statements.push_back(fmt::format(
        R"(UPDATE {0} c SET is_blocked = true WHERE error_code = '23505' AND is_blocked IS NULL AND EXISTS (
             SELECT FROM {1} t WHERE {2} AND NOT EXISTS (SELECT FROM {0} s WHERE {3} AND ({4} OR s.op = 'd'))))",
        sql.name(), table.only(), fmt::join(tests, " AND "), sql.same_key(), is_unblocked_duplicate));
  }
  repeat_while_rows_change(session, statements);
}

void mark_blocked_orphans(Session& session, std::span<Stage* const> group) {
  std::vector<std::string> statements;
  for (Stage* stage : group) {
    for (const TargetForeignKey& key : stage->get_foreign_keys()) {
      if (key.child.oid != stage->table().existing().oid) continue;
      if (auto statement = format_orphan_update(key, *stage, group)) statements.push_back(std::move(*statement));
    }
  }
  repeat_while_rows_change(session, statements);
}

}  // namespace rowtide::postgres

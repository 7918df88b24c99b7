#include "sinks/postgres/quarantine.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "change/text.hpp"
#include "change/time_text.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {

namespace {

constexpr int max_logged_causes = 5;
constexpr std::string_view dependent_prefix = "depends on the quarantined row ";

}  // namespace

using pg::quote_literal;

Quarantine::Quarantine(const Plan& plan) : plan_(plan), sql_(plan.quarantine_name()), instance_column_("instance") {
  if (!plan.quarantine_table.empty()) {
    sql_ = qualified(plan.schema, plan.quarantine_table);
    instance_column_ = quote_name(plan.instance_column);
  } else if (plan.schema != "public") {
    prefix_ = plan.schema + '.';
  }
}

void Quarantine::create(pg::Connection& connection) const {
  if (!connection.query("SELECT to_regclass($1)", {sql_}).front().is_null(0)) return;
  lock_for_ddl(connection);
  connection.execute(fmt::format(R"(
    CREATE TABLE IF NOT EXISTS {} (id bigserial PRIMARY KEY, {} text NOT NULL, table_name text NOT NULL, row_key text,
      error_message text NOT NULL, row_data jsonb NOT NULL, quarantined_at timestamptz NOT NULL DEFAULT now()))",
                                 sql_, instance_column_));
}

std::map<std::string, std::uint64_t> Quarantine::counts(pg::Connection& connection) const {
  std::map<std::string, std::uint64_t> by_table;
  for (const pg::ResultRow& row : connection.query(
           fmt::format("SELECT table_name, count(*) FROM {} WHERE {} = $1 AND starts_with(table_name, $2) GROUP BY 1",
                       sql_, instance_column_),
           {plan_.instance, prefix_})) {
    by_table[row.text(0).substr(prefix_.size())] = row.count(1);
  }
  return by_table;
}

void Quarantine::read(pg::Connection& connection, const std::string& table, RowRole role,
                      const std::function<void(const QuarantinedRow&)>& visit) const {
  connection.execute(
      fmt::format("DECLARE refused CURSOR FOR SELECT row_key, error_message, quarantined_at, row_data FROM {} "
                  "WHERE {} AND starts_with(error_message, '{}') = {} ORDER BY id",
                  sql_, rows_of(table), dependent_prefix, role == RowRole::dependent));
  for (;;) {
    const pg::Result rows = connection.execute("FETCH 100 FROM refused");
    if (rows.empty()) break;
    for (const pg::ResultRow& row : rows)
      visit({row.text(0), row.text(1), parse_time(row.text(2)).value_or(ParsedTime{}).instant, row.text(3), role});
  }
  connection.execute("CLOSE refused");
}

void Quarantine::file(pg::Connection& connection, const std::string& table, std::span<const Refusal> refusals) const {
  if (refusals.empty()) return;
  std::vector<std::string> rows;
  for (const Refusal& refusal : refusals) {
    rows.push_back(fmt::format("({}, {}, {}::jsonb)", quote_literal(refusal.key), quote_literal(refusal.reason),
                               quote_literal(refusal.row_json)));
  }
  file_query(connection, table, fmt::format("VALUES {}", fmt::join(rows, ", ")));
}

std::uint64_t Quarantine::file_query(pg::Connection& connection, const std::string& table,
                                     const std::string& query) const {
  const pg::Result inserted = connection.execute(fmt::format(
      R"(WITH inserted AS (INSERT INTO {} ({}, table_name, row_key, error_message, row_data)
           SELECT {}, {}, * FROM ({}) r RETURNING error_message, row_key)
         SELECT DISTINCT ON (1) split_part(error_message, ': ', 1), error_message, row_key, count(*) OVER () FROM inserted LIMIT {})",
      sql_, instance_column_, quote_literal(plan_.instance), quote_literal(prefix_ + table), query, max_logged_causes));
  for (const pg::ResultRow& cause : inserted) {
    // The message of an oversized row has its size.
    std::string topic = cause.text(0);
    std::erase_if(topic, [](char character) { return character >= '0' && character <= '9'; });
    log::once(log::Level::warning,
              fmt::format("{}: the target rejected the row {}: {}. See {} for all such rows", table, cause.text(2),
                          cause.text(1), plan_.quarantine_name()),
              table + topic);
  }
  return inserted.empty() ? 0 : inserted.front().count(3);
}

void Quarantine::mark_dependents(pg::Connection& connection, const std::string& table,
                                 const TargetForeignKey& key) const {
  // A row that failed to convert has the source's text, such as a uuid without hyphens.
  const auto format_values = [](std::string_view alias, const std::vector<std::string>& columns) {
    std::vector<std::string> values;
    for (const std::string& column : columns)
      values.push_back(fmt::format("lower(replace({}.row_data ->> {}, '-', ''))", alias, quote_literal(column)));
    return fmt::to_string(fmt::join(values, ", "));
  };
  connection.execute(fmt::format(R"(
    -- No statistics cover the rows just inserted, so the planner would compare all pairs of them.
    SET LOCAL enable_nestloop = off;
    UPDATE {0} child SET error_message = format('{1}%s of %s; %s', parent.parent_key, parent.parent_table, error_message)
    FROM (SELECT row_key parent_key, table_name parent_table, row_data FROM {0} WHERE {2} = {3} AND lower(table_name) = lower({4})) parent
    WHERE {5} AND strpos(error_message, {6}) > 0 AND NOT starts_with(error_message, '{1}') AND ({7}) = ({8});
    RESET enable_nestloop)",
                                 sql_, dependent_prefix, instance_column_, quote_literal(plan_.instance),
                                 quote_literal(prefix_ + key.parent.label), rows_of(table), quote_literal(key.name),
                                 format_values("child", key.child.columns),
                                 format_values("parent", key.parent.columns)));
}

ReleaseResult Quarantine::release(pg::Connection& connection, const std::string& table,
                                  std::span<const std::string> keys) const {
  if (keys.empty()) return ReleaseResult::rows_may_remain;
  std::vector<std::string> literals;
  for (const std::string& key : keys) literals.push_back(quote_literal(key));
  release_query(connection, table, fmt::to_string(fmt::join(literals, ", ")));
  const bool is_empty =
      connection.execute(fmt::format("SELECT FROM {} WHERE {} LIMIT 1", sql_, rows_of(table))).empty();
  return is_empty ? ReleaseResult::emptied : ReleaseResult::rows_may_remain;
}

void Quarantine::release_query(pg::Connection& connection, const std::string& table, const std::string& keys) const {
  connection.execute(fmt::format("DELETE FROM {} WHERE {} AND row_key IN ({})", sql_, rows_of(table), keys));
}

void Quarantine::release_all(pg::Connection& connection, const std::string& table) const {
  connection.execute(fmt::format("DELETE FROM {} WHERE {}", sql_, rows_of(table)));
}

std::set<std::string> Quarantine::find_keys(pg::Connection& connection, const std::string& table,
                                            const std::vector<std::string>& keys) const {
  std::set<std::string> found;
  for (const pg::ResultRow& row : connection.query(
           fmt::format("SELECT row_key FROM {} WHERE {} AND row_key IN (SELECT json_array_elements_text($1))", sql_,
                       rows_of(table)),
           {nlohmann::json(keys).dump()})) {
    found.insert(row.text(0));
  }
  return found;
}

std::vector<std::size_t> Quarantine::release_equal_rows(pg::Connection& connection, const std::string& table,
                                                        const std::vector<std::string>& json_rows) const {
  const std::string statement = fmt::format(R"(
    WITH given AS (SELECT index, value::jsonb row_data, row_number() OVER (PARTITION BY value::jsonb ORDER BY index) occurrence
                   FROM json_array_elements_text($1) WITH ORDINALITY rows(value, index)),
      stored AS (SELECT id, row_data, row_number() OVER (PARTITION BY row_data) occurrence FROM {0} WHERE {1})
    DELETE FROM {0} q USING given JOIN stored USING (row_data, occurrence) WHERE q.id = stored.id RETURNING index - 1)",
                                            sql_, rows_of(table));
  std::vector<std::size_t> indexes;
  for (const pg::ResultRow& row : connection.query(statement, {nlohmann::json(json_rows).dump()}))
    indexes.push_back(row.count(0));
  return indexes;
}

void Quarantine::rename_table(pg::Connection& connection, const std::string& from, const std::string& to) const {
  release_all(connection, to);
  connection.execute(
      fmt::format("UPDATE {} SET table_name = {} WHERE {}", sql_, quote_literal(prefix_ + to), rows_of(from)));
}

void Quarantine::forget_column(pg::Connection& connection, const std::string& table, const std::string& column) const {
  // The server's reason may quote the whole row.
  connection.execute(
      fmt::format("UPDATE {} SET row_data = row_data - {}, error_message = split_part(error_message, ': ', 1) WHERE {}",
                  sql_, quote_literal(column), rows_of(table)));
}

std::string Quarantine::rows_of(const std::string& table) const {
  return fmt::format("{} = {} AND table_name = {}", instance_column_, quote_literal(plan_.instance),
                     quote_literal(prefix_ + table));
}

}  // namespace rowtide::postgres

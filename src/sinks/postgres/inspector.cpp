#include "sinks/postgres/inspector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "change/fail.hpp"
#include "change/time_text.hpp"
#include "pipeline/stop.hpp"
#include "sinks/postgres/beacon.hpp"

namespace rowtide::postgres {
namespace {

using namespace std::chrono_literals;

/// A larger table gets the planner's estimate, so that watching it costs the target little.
constexpr std::uint64_t most_rows_counted = 100'000;
/// A beacon older than this has missed its turn: the pipeline is busy or stuck, and its lag is growing.
constexpr auto beacon_overdue = 6s;
/// A pipeline lets go of its lock for a moment when it starts again.
constexpr auto restart_patience = 10s;

std::optional<Instant> time_at(const pg::ResultRow& row, int column) {
  const std::optional<ParsedTime> time = parse_time(row.text(column));
  return time ? std::optional{time->instant} : std::nullopt;
}

TablePhase shown_phase(Phase phase) {
  switch (phase) {
    case Phase::declared: return TablePhase::waiting;
    case Phase::loading: return TablePhase::loading;
    case Phase::current: return TablePhase::current;
    default: return TablePhase::doubted;
  }
}

}  // namespace

Inspector::Inspector(const Plan& plan, const std::string& source_identity)
    : plan_(plan), connection_(pg::Address(plan.target)) {
  registry_.identify(source_identity);
}

TargetStatus Inspector::status(const std::vector<RelationPtr>& relations) {
  TargetStatus status{.identity = pg::database_identity(connection_),
                      .running = is_running(),
                      .lag = lag(),
                      .position = registry_.read_position()};
  std::map<std::string, Phase> phases;
  std::map<std::string, std::optional<Instant>> changes;
  /// For a FROM clause.
  std::map<std::string, std::string> sql_names;
  if (registry_.exists()) {
    const std::string& pipeline = registry_.pipeline();
    status.last_commit = time_at(
        connection_.query("SELECT max(updated_at) FROM rowtide.pipelines WHERE id = $1", {pipeline}).front(), 0);
    // The join leaves out a table that was dropped in the target.
    for (const pg::ResultRow& row :
         connection_.query("SELECT table_name, changed_at, relkind = 'p', relation FROM rowtide.tables "
                           "JOIN pg_class ON oid = relation WHERE pipeline = $1",
                           {pipeline})) {
      changes[row.text(0)] = time_at(row, 1);
      sql_names[row.text(0)] = (row.flag(2) ? "" : "ONLY ") + row.text(3);
    }
    for (const auto& [oid, claim] : registry_.claims()) {
      if (claim.pipeline == pipeline && changes.contains(claim.table)) phases[claim.table] = claim.phase;
    }
  }
  auto in_quarantine = quarantined();
  for (const RelationPtr& relation : relations) {
    const Table table(plan_, relation);
    const auto phase = phases.find(table.name);
    const bool exists = phase != phases.end();
    status.tables.push_back({.name = table.name,
                             .phase = exists ? shown_phase(phase->second) : TablePhase::waiting,
                             .count = exists ? count_rows(table, sql_names[table.name]) : std::nullopt,
                             .last_change = changes[table.name],
                             .quarantined = in_quarantine[table.name]});
  }
  return status;
}

std::optional<std::chrono::milliseconds> Inspector::lag() {
  const std::optional<Signal> signal = read_beacon(connection_, registry_.pipeline());
  if (!signal) return std::nullopt;
  return signal->lag + (signal->age > beacon_overdue ? signal->age : 0s);
}

std::optional<RowCount> Inspector::count_rows(const Table& table, const std::string& sql_name) {
  const std::string rows = fmt::format("SELECT FROM {} t WHERE {}", sql_name, table.own_rows);
  const auto ask = [this](const std::string& sql) {
    return connection_.execute("SET LOCAL lock_timeout = '50ms'; " + sql);
  };
  try {
    const std::uint64_t counted =
        ask(fmt::format("SELECT count(*) FROM ({} LIMIT {}) head", rows, most_rows_counted + 1)).front().count(0);
    if (counted <= most_rows_counted) return RowCount{.rows = counted};
    const auto plans = nlohmann::json::parse(ask("EXPLAIN (FORMAT JSON) " + rows).front().text(0));
    return RowCount{std::max(counted, plans.at(0).at("Plan").at("Plan Rows").get<std::uint64_t>()), true};
  } catch (const pg::ServerError& error) {
    // The table is locked, has just gone, or is not for this role to read.
    if (error.sqlstate() != "55P03" && !error.sqlstate().starts_with("42")) throw;
    return std::nullopt;
  }
}

std::map<std::string, std::uint64_t> Inspector::quarantined() {
  if (!registry_.exists()) return {};
  std::set<std::string> selected;
  for (const auto& [oid, claim] : registry_.claims()) {
    if (claim.pipeline == registry_.pipeline() && claim.phase != Phase::declared && plan_.rules(claim.table).enabled)
      selected.insert(claim.table);
  }
  // A catalog's own quarantine table is made by the first run.
  if (selected.empty()) return {};
  auto counts = quarantine_.counts(connection_);
  std::erase_if(counts, [&](const auto& counted) { return !selected.contains(counted.first); });
  return counts;
}

void Inspector::read_quarantine(const std::function<void(const std::string&, const QuarantinedRow&)>& visit) {
  connection_.execute("BEGIN ISOLATION LEVEL REPEATABLE READ");
  const auto tables = quarantined();
  for (const RowRole role : {RowRole::cause, RowRole::dependent}) {
    for (const std::string& table : std::views::keys(tables))
      quarantine_.read(connection_, table, role, [&](const QuarantinedRow& row) { visit(table, row); });
  }
  connection_.execute("COMMIT");
}

void Inspector::await_retry() {
  const std::int64_t request = registry_.ask_for_retry();
  for (auto seen_at = std::chrono::steady_clock::now(); registry_.retries().done < request; pause_for(200ms)) {
    const auto moment = std::chrono::steady_clock::now();
    if (is_running()) seen_at = moment;
    if (moment - seen_at > restart_patience)
      fail(ErrorKind::failed, "the pipeline stopped before it had retried the rows. See its log, and run this again");
  }
}

}  // namespace rowtide::postgres

#include "sinks/postgres/verify/verifier.hpp"

#include <fmt/core.h>

#include "change/fail.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"
#include "sinks/postgres/apply.hpp"
#include "sinks/postgres/beacon.hpp"
#include "sinks/postgres/guards.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/verify/checksum.hpp"

namespace rowtide::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The first, and two after the sync has caught up: a row that goes back and forth may fool one of those.
constexpr int looks_beside_sync = 3;
constexpr auto sync_patience = 2min;
/// A commit that is not waited for reaches the log this much later, and the beacon counts whole seconds.
constexpr auto beacon_slack = 1s;
constexpr int keys_shown = 5;

}  // namespace

Verifier::Verifier(const Plan& plan, const std::string& source_identity) : session_(plan, metrics_) {
  if (pg::database_identity(session_.connection) == source_identity)
    fail(ErrorKind::usage, "the target is the source itself. Give another database");
  session_.registry.identify(source_identity);
  session_.read_catalog();
}

std::vector<std::string> Verifier::delivered_key(const Relation& relation) const {
  const Table table = session_.recall(std::make_shared<const Relation>(relation));
  return table.claim ? table.claim->key : std::vector<std::string>{};
}

Verdict Verifier::verify(const TableScan& scan, Repair repair) {
  Table table = session_.recall(scan.relation);
  if (!find_obstacle(table).empty() && sync_is_running()) {
    await_sync(table);
    session_.read_catalog();
    table = session_.recall(scan.relation);
  }
  Verdict verdict{.table = table.name, .obstacle = find_obstacle(table)};
  if (!verdict.obstacle.empty()) return verdict;
  if (const auto rows = count_if_sums_agree(session_, table, scan)) return {.table = table.name, .rows = *rows};

  pg::Connection& connection = session_.connection;
  Stage image(session_, table, session_.new_stage_name(), Refusals::counted);
  Stage differences(session_, table, session_.new_stage_name());
  const int looks = sync_is_running() ? looks_beside_sync : 1;
  for (int look = 0; look < looks; ++look) {
    verdict.rows = stage_source(image, scan);
    if (look != 0) await_sync(table);
    if (stage_differences(differences, image, look != 0) == 0) break;
  }
  verdict.missing = list(differences.sql().name(), "'i'");
  verdict.extra = list(differences.sql().name(), "'d'");
  verdict.different = list(
      fmt::format("(TABLE {} UNION ALL SELECT * FROM {} WHERE op = 'x')", differences.sql().name(), image.sql().name()),
      "'u', 'x'");
  verdict.different.count += image.refused() - list(image.sql().name(), "'x'").count;
  if (repair == Repair::yes && !verdict.is_equal()) apply(differences);
  image.drop();
  differences.drop();
  connection.execute("DROP TABLE IF EXISTS rowtide_suspects");
  return verdict;
}

std::string Verifier::find_obstacle(const Table& table) {
  if (!table.target) return "the target lacks the table";
  for (const Column& column : table.relation->columns) {
    if (table.target->find(table.get_column_name(column.name)) == nullptr)
      return "the target lacks the column " + column.name;
  }
  return "";
}

std::uint64_t Verifier::stage_source(Stage& image, const TableScan& scan) {
  pg::Connection& connection = session_.connection;
  session_.begin();
  connection.execute("TRUNCATE " + image.sql().name());
  image.open({.relation = scan.relation});
  scan.read([&](const RowBatch& inserts) {
    throw_if_stopped();
    if (!inserts.empty()) image.write(inserts, 0, inserts.size());
  });
  connection.execute(fmt::format("ANALYZE {}; COMMIT", image.sql().name()));
  return image.received();
}

std::uint64_t Verifier::stage_differences(Stage& differences, const Stage& image, bool only_suspects) {
  pg::Connection& connection = session_.connection;
  const Table& table = differences.table();
  const StageSql& sql = differences.sql();
  const std::string& rows = image.sql().name();
  const bool has_key = !table.relation->key.empty();
  // One snapshot, so that the versions noted are those that were compared.
  connection.execute(fmt::format("BEGIN ISOLATION LEVEL REPEATABLE READ; TRUNCATE {}; {}", sql.name(),
                                 has_key ? sql.stage_differences(rows) : sql.stage_shortfall(rows)));
  if (table.rules->deletes != Deletes::keep)
    connection.execute(has_key ? sql.stage_deletes(rows) : sql.stage_surplus(rows));
  if (has_key && !table.key_is_enforced()) connection.execute(sql.stage_repeats());
  connection.execute(fmt::format("ANALYZE {}; {}", sql.name(), sql.note_versions()));
  if (only_suspects) {
    connection.execute(fmt::format("DELETE FROM {} s WHERE NOT EXISTS (SELECT FROM rowtide_suspects WHERE sign = {})",
                                   sql.name(), sql.sign()));
  }
  return connection
      .execute(fmt::format("DROP TABLE IF EXISTS pg_temp.rowtide_suspects; CREATE TEMP TABLE rowtide_suspects AS "
                           "SELECT {} sign FROM {} s; COMMIT; "
                           "SELECT count(*) FROM rowtide_suspects",
                           sql.sign(), sql.name()))
      .front()
      .count(0);
}

void Verifier::await_sync(const Table& table) {
  // What a class misses is only delivered by the next audit.
  const bool is_audited = !table.is_replica() && table.rules->entry.table_class != TableClass::snapshot;
  const auto started = Clock::now();
  const auto needed = started + (is_audited ? session_.plan.audit.value_or(0s) : 0s);
  for (; sync_is_running(); pause_for(100ms)) {
    const auto signal = read_beacon(session_.connection, session_.registry.pipeline());
    if (signal && Clock::now() - signal->age - signal->lag - beacon_slack > needed) return;
    if (Clock::now() > needed + sync_patience + session_.plan.interval) {
      fail(ErrorKind::failed,
           "the running sync has not caught up in two minutes, so {} cannot be judged. See `rowtide status`, and "
           "verify later",
           table.name);
    }
  }
}

Verdict::Rows Verifier::list(const std::string& stage, std::string_view operations) {
  const pg::Result found = session_.connection.execute(fmt::format(
      "WITH rows AS (SELECT n, key FROM {} s WHERE op IN ({})) SELECT count(*), (SELECT json_agg(left(key, 100)) FROM "
      "(SELECT key FROM rows WHERE key <> '' ORDER BY abs(n) LIMIT {}) few) FROM rows",
      stage, operations, keys_shown));
  return {found.front().count(0), found.front().texts(1)};
}

void Verifier::apply(Stage& differences) {
  pg::Connection& connection = session_.connection;
  Table& table = differences.table();
  if (!session_.plan.adopt && belongs_to_others(session_, table)) {
    fail(ErrorKind::failed, "{} has rows that this pipeline did not write. To replace them, add --adopt", table.name);
  }
  const StageSql& sql = differences.sql();
  // The lock holds a running sync off for a moment. A row that it has written since the comparison is newer.
  session_.begin();
  connection.execute(
      fmt::format("LOCK {} IN SHARE ROW EXCLUSIVE MODE; {}; DELETE FROM {} s WHERE NOT EXISTS (SELECT FROM "
                  "rowtide_suspects WHERE sign = {}); {}",
                  table.sql, sql.note_versions(), sql.name(), sql.sign(), sql.delete_by_place()));
  differences.take_over();
  if (table.claim) session_.quarantine.release_query(connection, table.name, "SELECT key FROM " + sql.name());
  apply_stages(session_, std::array{&differences});
  // The source may be ahead of the pipeline's position, and its next run must not take the table to be at that.
  if (table.claim && !sync_is_running()) session_.mark_doubted(table.name);
  connection.execute("COMMIT");
}

}  // namespace rowtide::postgres

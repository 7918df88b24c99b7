#include "sinks/postgres/registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "change/fail.hpp"
#include "change/hash.hpp"
#include "pipeline/state_folder.hpp"

namespace rowtide::postgres {
namespace {

using pg::quote_literal;

constexpr int format_version = 1;
constexpr std::array<std::string_view, 4> phase_names{"declared", "loading", "current", "doubted"};

// A regclass follows its table through a dump and restore, but not through a DROP and CREATE.
constexpr const char* create_tables = R"(
  CREATE TABLE rowtide.format (version integer PRIMARY KEY);
  CREATE TABLE rowtide.pipelines (
    id text PRIMARY KEY, source text NOT NULL, schema_name text NOT NULL, instance text NOT NULL, name text NOT NULL,
    position text NOT NULL DEFAULT '', memo text, updated_at timestamptz NOT NULL DEFAULT now(),
    cut_over_at timestamptz, retries_asked bigint NOT NULL DEFAULT 0, retries_done bigint NOT NULL DEFAULT 0);
  CREATE TABLE rowtide.tables (
    pipeline text REFERENCES rowtide.pipelines ON DELETE CASCADE, table_name text, relation regclass NOT NULL,
    filenode bigint NOT NULL, created boolean NOT NULL, phase text NOT NULL, generation bigint NOT NULL,
    sequence bigint NOT NULL, released_up_to bigint, rules bigint NOT NULL, columns jsonb NOT NULL, key jsonb NOT NULL,
    source_table bigint NOT NULL, numbers jsonb NOT NULL, required jsonb NOT NULL, changed_at timestamptz,
    PRIMARY KEY (table_name, pipeline));
  CREATE INDEX ON rowtide.tables (relation);
  CREATE TABLE rowtide.quarantine (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, instance text NOT NULL, table_name text NOT NULL, row_key text,
    error_message text NOT NULL, row_data jsonb NOT NULL, quarantined_at timestamptz NOT NULL DEFAULT now());
  CREATE INDEX ON rowtide.quarantine (table_name, row_key);)";

std::int64_t lock_key(std::string_view purpose, const std::string& pipeline = "") {
  return static_cast<std::int64_t>(stable_hash(fmt::format("rowtide {} {}", purpose, pipeline)) >> 1U);
}

/// A setting that does not exist. Reading it raises an error that contains this name in any language.
constexpr std::string_view position_conflict = "rowtide.position_conflict";

[[noreturn]] void throw_position_conflict() {
  fail(
      ErrorKind::stale,
      "the position in the target's rowtide.pipelines is not the one that this run stored, so the target was restored; "
      "restarting from its position");
}

}  // namespace

void lock_for_ddl(pg::Connection& connection) {
  connection.defer(fmt::format("SELECT pg_advisory_xact_lock({})", lock_key("ddl")));
}

bool Registry::exists() {
  if (connection_.execute("SELECT FROM pg_tables WHERE schemaname = 'rowtide' AND tablename = 'format'").empty())
    return false;
  if (connection_.execute("SELECT max(version) FROM rowtide.format").front().integer(0) > format_version) {
    fail(ErrorKind::failed,
         "the tables in the target's schema rowtide were written by a newer rowtide. Upgrade this one");
  }
  return true;
}

void Registry::create() {
  connection_.execute("BEGIN");
  lock_for_ddl(connection_);
  if (!exists()) {
    // IF NOT EXISTS would ask for the privilege even where an administrator has made the schema already.
    if (connection_.execute("SELECT FROM pg_namespace WHERE nspname = 'rowtide'").empty()) {
      connection_.execute("CREATE SCHEMA rowtide");
    }
    connection_.execute(fmt::format("{} INSERT INTO rowtide.format VALUES ({})", create_tables, format_version));
  }
  connection_.execute("COMMIT");
}

void Registry::identify(const std::string& source_identity) { pipeline_ = pipeline_id(plan_, source_identity); }

Position Registry::open(const std::string& source_identity) {
  identify(source_identity);
  if (!exists()) create();
  try {
    // The server may need a moment to notice that a killed run is gone.
    connection_.execute(
        fmt::format("SET LOCAL lock_timeout = '5s'; SELECT pg_advisory_lock({0}); SELECT pg_advisory_xact_lock({1})",
                    lock_key("run", pipeline_), lock_key("streams", pipeline_)));
  } catch (const pg::ServerError& error) {
    if (error.sqlstate() != "55P03") throw;
    throw PipelineLocked();
  }
  if (is_cut_over()) {
    fail(ErrorKind::failed,
         "this pipeline has been cut over, and would overwrite what the application has written to the target since. "
         "To discard that, run DELETE FROM rowtide.pipelines WHERE id = '{}' there, then sync with --adopt",
         pipeline_);
  }
  connection_.query("INSERT INTO rowtide.pipelines VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
                    {pipeline_, source_identity, plan_.schema, plan_.instance, plan_.name});
  const pg::Result stored =
      connection_.query("SELECT position, memo FROM rowtide.pipelines WHERE id = $1", {pipeline_});
  stored_position_ = stored.front().text(0);
  return {stored_position_, stored.front().text(1)};
}

bool Registry::is_cut_over() {
  return !connection_.query("SELECT FROM rowtide.pipelines WHERE id = $1 AND cut_over_at IS NOT NULL", {pipeline_})
              .empty();
}

void Registry::record_cutover() {
  connection_.query("UPDATE rowtide.pipelines SET cut_over_at = now() WHERE id = $1", {pipeline_});
}

void Registry::enlist(pg::Connection& connection) const {
  connection.execute(fmt::format("SELECT pg_advisory_lock_shared({})", lock_key("streams", pipeline_)));
}

bool Registry::is_running() const {
  return !connection_
              .execute(fmt::format("SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND "
                                   "pid <> pg_backend_pid() "
                                   "AND (classid::bigint << 32 | objid::bigint) = {} "
                                   "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
                                   lock_key("run", pipeline_)))
              .empty();
}

Claims Registry::claims(std::span<const std::int64_t> only) {
  Claims found;
  for (
      const pg::ResultRow& row : connection_.execute(fmt::format(
          R"(SELECT DISTINCT ON (relation, holder) table_name, pipeline, source, instance, relation::oid, filenode, created, phase, generation,
                     sequence, released_up_to, rules, columns, key, source_table, numbers, required
              FROM rowtide.tables JOIN rowtide.pipelines ON id = pipeline,
                LATERAL (SELECT CASE WHEN {0} = '' OR instance IN ('', {0}) THEN pipeline END) others(holder)
              WHERE {1} ORDER BY relation, holder, created DESC)",
          quote_literal(plan_.instance),
          only.empty() ? "true" : fmt::format("relation = ANY ('{{{}}}'::oid[])", fmt::join(only, ","))))) {
    const auto phase = std::ranges::find(phase_names, row.text(7)) - phase_names.begin();
    found.emplace(row.integer(4),
                  Claim{.table = row.text(0),
                        .pipeline = row.text(1),
                        .source = row.text(2),
                        .instance = row.text(3),
                        .oid = row.integer(4),
                        .filenode = row.integer(5),
                        .created = row.flag(6),
                        .phase = std::min(static_cast<Phase>(phase), Phase::doubted),
                        .generation = row.integer(8),
                        .sequence = row.integer(9),
                        .released_up_to = row.is_null(10) ? std::nullopt : std::optional{row.integer(10)},
                        .rules = row.integer(11),
                        .columns = nlohmann::json::parse(row.text(12)),
                        .key = nlohmann::json::parse(row.text(13)),
                        .source_table = row.oid(14),
                        .numbers = nlohmann::json::parse(row.text(15)),
                        .required = nlohmann::json::parse(row.text(16))});
  }
  return found;
}

void Registry::save(const Claim& claim, bool same_file) {
  connection_.defer(fmt::format(
      R"(WITH earlier AS (
           DELETE FROM rowtide.tables WHERE pipeline = {0} AND (table_name = {1} OR relation = {2}::oid) RETURNING *)
         INSERT INTO rowtide.tables VALUES ({0}, {1}, {2}::oid, {3}, {4}, '{5}', {6}, {7}, {8}, {9}, {10}, {11}, {12}, {13}, {14},
                                            (SELECT max(changed_at) FROM earlier)))",
      quote_literal(pipeline_), quote_literal(claim.table), claim.oid,
      same_file ? fmt::format("coalesce((SELECT max(filenode) FROM earlier), {})", claim.filenode)
                : std::to_string(claim.filenode),
      claim.created, phase_names.at(static_cast<std::size_t>(claim.phase)), claim.generation, claim.sequence,
      claim.released_up_to ? std::to_string(*claim.released_up_to) : "NULL", claim.rules,
      quote_literal(nlohmann::json(claim.columns).dump()), quote_literal(nlohmann::json(claim.key).dump()),
      claim.source_table, quote_literal(nlohmann::json(claim.numbers).dump()),
      quote_literal(nlohmann::json(claim.required).dump())));
}

void Registry::note_rewrite(std::int64_t oid, std::int64_t earlier_filenode) {
  connection_.execute(
      fmt::format("UPDATE rowtide.tables SET filenode = relfilenode FROM pg_class WHERE oid = {0} AND "
                  "relation = oid AND filenode = {1} AND relfilenode <> {1}",
                  oid, earlier_filenode));
}

Position Registry::read_position() {
  if (!exists()) return {};
  const pg::Result stored =
      connection_.query("SELECT max(position), max(memo) FROM rowtide.pipelines WHERE id = $1", {pipeline_});
  return {stored.front().text(0), stored.front().text(1)};
}

void Registry::check_position() {
  if (connection_.query("SELECT FROM rowtide.pipelines WHERE id = $1 AND position = $2", {pipeline_, stored_position_})
          .empty()) {
    throw_position_conflict();
  }
}

void Registry::note_changes(const std::map<std::string, std::chrono::steady_clock::time_point>& changes) {
  if (changes.empty()) return;
  nlohmann::json ages;
  for (const auto& [table, time] : changes)
    ages[table] = std::chrono::duration<double>(std::chrono::steady_clock::now() - time).count();
  connection_.execute(fmt::format(
      "SET LOCAL synchronous_commit = off; UPDATE rowtide.tables SET changed_at = now() - age::float8 * interval '1s' "
      "FROM json_each_text({}) changes(name, age) WHERE pipeline = {} AND table_name = name",
      quote_literal(ages.dump()), quote_literal(pipeline_)));
}

RetryCounts Registry::retries() {
  const pg::Result counts = connection_.query(
      "SELECT max(retries_asked), max(retries_done) FROM rowtide.pipelines WHERE id = $1", {pipeline_});
  return {counts.front().integer(0), counts.front().integer(1)};
}

std::int64_t Registry::ask_for_retry() {
  return connection_
      .query("UPDATE rowtide.pipelines SET retries_asked = retries_asked + 1 WHERE id = $1 RETURNING retries_asked",
             {pipeline_})
      .front()
      .integer(0);
}

void Registry::answer_retries(std::int64_t up_to) {
  connection_.query("UPDATE rowtide.pipelines SET retries_done = $2 WHERE id = $1", {pipeline_, std::to_string(up_to)});
}

void Registry::rename_claim(const std::string& from, const std::string& to) {
  connection_.execute(
      fmt::format("DELETE FROM rowtide.tables WHERE pipeline = {0} AND table_name = {2}; "
                  "UPDATE rowtide.tables SET table_name = {2} WHERE pipeline = {0} AND table_name = {1}",
                  quote_literal(pipeline_), quote_literal(from), quote_literal(to)));
}

void Registry::revoke(const Claim& claim) {
  const std::string try_lock = fmt::format("SELECT pg_try_advisory_xact_lock({})", lock_key("run", claim.pipeline));
  if (!connection_.execute(try_lock).front().flag(0)) {
    fail(ErrorKind::failed, "{} is being written by a running pipeline from {}. Stop that one first", claim.table,
         claim.source);
  }
  connection_.query("DELETE FROM rowtide.tables WHERE pipeline = $1 AND table_name = $2",
                    {claim.pipeline, claim.table});
}

void Registry::commit(pg::Connection& connection, const Position& position, Durability durability) {
  const std::string assignments =
      "position = " + quote_literal(position.text) + (position.memo ? ", memo = " + quote_literal(*position.memo) : "");
  commit_position(position, [&] {
    connection.execute(build_position_update(assignments, quote_literal(stored_position_), durability) + "; COMMIT");
  });
}

void Registry::commit_prepared(pg::Statements& statements, const Position& position,
                               const std::function<void(pg::Statements::Call)>& run) {
  const pg::Statements::Id update = statements.prepare(build_position_update("position = $1", "$2", Durability::later));
  commit_position(position, [&] { run({update, {{position.text}, {stored_position_}}}); });
}

void Registry::commit_position(const Position& position, const std::function<void()>& run) {
  try {
    run();
  } catch (const pg::ServerError& error) {
    if (std::string_view(error.what()).contains(position_conflict)) throw_position_conflict();
    throw;
  }
  stored_position_ = position.text;
}

// The COMMIT is sent in the same round trip, so the statement itself has to fail if it updates no row.
std::string Registry::build_position_update(std::string_view assignments, std::string_view expected_position,
                                            Durability durability) const {
  return fmt::format(
      "WITH updated AS (UPDATE rowtide.pipelines SET {}, updated_at = now() WHERE id = {} AND position = {} RETURNING "
      "1) "
      "SELECT CASE count(*) WHEN 0 THEN current_setting('{}') END{} FROM updated",
      assignments, quote_literal(pipeline_), expected_position, position_conflict,
      durability == Durability::later ? ", set_config('synchronous_commit', 'off', true)" : "");
}

}  // namespace rowtide::postgres

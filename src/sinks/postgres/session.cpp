#include "sinks/postgres/session.hpp"

#include <algorithm>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/inheritance.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/partitions.hpp"
#include "sinks/postgres/user_types.hpp"

namespace rowtide::postgres {
namespace {

/// Returns whether the server has lz4, which writes large values several times faster than its default.
bool tune(pg::Connection& connection) {
  // The source has run its triggers already.
  connection.execute(
      "DO 'BEGIN SET session_replication_role = replica; EXCEPTION WHEN insufficient_privilege THEN END'");
  return !connection
              .execute(R"(
    SELECT set_config(name, greatest(setting::bigint, kilobytes)::text, false)
    FROM pg_settings JOIN (VALUES ('work_mem', 65536), ('maintenance_work_mem', 262144)) wanted(name, kilobytes) USING (name);
    -- A full sample can take longer than a table's whole load.
    SET default_statistics_target = 2;
    -- A prepared statement finds its row by the key, and would otherwise be planned five times more.
    SET plan_cache_mode = force_generic_plan;
    -- The default, made for spinning disks, has a large table scanned whole for a few thousand changes.
    SELECT set_config(name, least(setting::real, 1.1)::text, false) FROM pg_settings WHERE name = 'random_page_cost';
    SELECT set_config(name, 'local', false) FROM pg_settings WHERE name = 'synchronous_commit' AND setting = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals))")
              .empty();
}

}  // namespace

Session::Session(const Plan& run_plan, Metrics& run_metrics)
    : plan(run_plan),
      metrics(run_metrics),
      connection(pg::Address(plan.target)),
      registry(connection, plan),
      quarantine(plan),
      lz4_(tune(connection)),
      is_replica_role_(connection.execute("SHOW session_replication_role").front().text(0) == "replica") {
  if (const std::string encoding = connection.setting("server_encoding");
      encoding != "UTF8" && encoding != "SQL_ASCII") {
    fail(ErrorKind::failed, "the target's encoding, {}, cannot hold all text. Create the database with ENCODING 'UTF8'",
         encoding);
  }
}

void Session::begin() {
  // Deferred constraints would only fail at COMMIT, when the row at fault can no longer be set aside.
  if (!in_transaction()) connection.defer("BEGIN; SET CONSTRAINTS ALL IMMEDIATE");
}

pg::Connection Session::connect_again() const {
  pg::Connection other{pg::Address(plan.target)};
  tune(other);
  registry.enlist(other);
  return other;
}

DdlContext Session::ddl_context(const Table& table, Coverage coverage) {
  const auto has_values = [this, &table](const std::string& column) {
    return has_rows(table, quote_name(column) + " IS NOT NULL");
  };
  const auto evaluates = [this, &table](const std::string& expression) {
    return !connection.attempt(
        [&] { connection.execute(fmt::format("SELECT count({}) FROM {}", expression, table.only())); });
  };
  return {.lz4 = lz4_, .image_follows = coverage == Coverage::image, .has_values = has_values, .evaluates = evaluates};
}

std::optional<std::string> Session::create_schema_statement(const std::string& schema) {
  if (!connection.query("SELECT FROM pg_namespace WHERE nspname = $1", {schema}).empty()) return std::nullopt;
  return "CREATE SCHEMA IF NOT EXISTS " + quote_name(schema);
}

void Session::read_catalog() {
  tables_ = reflect_target(connection, plan);
  claims_ = registry.exists() ? registry.claims() : Claims{};
}

void Session::verify_catalog() {
  const TargetTables present = reflect_target(connection, plan);
  for (const auto& [oid, claim] : claims_) {
    const std::string& name = claim.table;
    if (claim.pipeline != registry.pipeline()) continue;
    for (const TargetTable* known : find_tables(tables_, name)) {
      const auto found = present.find(label(plan, known->schema, known->name));
      if (found == present.end() || found->second != *known)
        fail(ErrorKind::stale, "{} was dropped, emptied or altered in the target", name);
    }
  }
}

Table Session::recall(const RelationPtr& relation) const {
  Table table(plan, relation);
  table.learn(tables_, claims_, registry.pipeline());
  return table;
}

std::optional<Table> Session::recall_renamed(const RelationPtr& relation) const {
  if (relation->id == 0 || !plan.instance.empty()) return std::nullopt;
  Table table = recall(relation);
  // A table that another writer has under the new name is not this pipeline's to move.
  if (table.target && (!table.claim || table.claim->source_table == relation->id)) return std::nullopt;
  for (const auto& [oid, claim] : claims_) {
    if (claim.source_table != relation->id || claim.pipeline != registry.pipeline()) continue;
    const auto target = tables_.find(claim.table);
    if (target == tables_.end() || target->second.oid != oid) continue;
    table.name = claim.table;
    table.sql = qualified(table.schema = target->second.schema, target->second.name);
    table.learn(tables_, claims_, registry.pipeline());
    return table;
  }
  return std::nullopt;
}

void Session::rename_table(const Table& from, const Table& to) {
  lock_for_ddl(connection);
  const auto move = [this](const Table& table, const std::string& schema, const std::string& name) {
    const std::string new_label = label(plan, schema, name);
    // By way of a unique name, because either schema may have another table with the old or the new one.
    const std::string unique_name = fmt::format("rowtide_renamed_{}", table.existing().oid);
    connection.execute(
        fmt::format("ALTER TABLE {} RENAME TO {}; ALTER TABLE {} SET SCHEMA {}; ALTER TABLE {} RENAME TO {}", table.sql,
                    unique_name, qualified(table.schema, unique_name), quote_name(schema),
                    qualified(schema, unique_name), quote_name(name)));
    registry.rename_claim(table.name, new_label);
    quarantine.rename_table(connection, table.name, new_label);
    tables_in_quarantine.erase(new_label);
    if (tables_in_quarantine.erase(table.name) != 0) tables_in_quarantine.insert(new_label);
    origins_.erase(table.name);
    log::info("renamed the target's table {} to {}", table.name, new_label);
  };
  // The source has dropped that table, whose copy is kept, or has renamed it too, and then this is called again.
  if (to.target) move(to, to.schema, table_name(fmt::format("{}_replaced_{}", to.existing().name, to.existing().oid)));
  if (const auto statement = create_schema_statement(to.schema)) connection.execute(*statement);
  origins_.erase(to.name);
  move(from, to.schema, table_name(to.relation->table));
  read_catalog();
}

std::vector<std::string> Session::get_tables_needing_resync() const {
  std::vector<std::string> tables;
  for (const auto& [oid, claim] : claims_) {
    if (claim.pipeline == registry.pipeline() && claim.phase == Phase::doubted && plan.rules(claim.table).enabled)
      tables.push_back(claim.table);
  }
  return tables;
}

void Session::refresh(std::span<Table> tables) {
  std::vector<std::string> names;
  for (const Table& table : tables) {
    tables_.erase(table.target ? label(plan, table.target->schema, table.target->name) : table.name);
    names.push_back(table.sql);
  }
  TargetTables found = reflect_target(connection, plan, names);
  std::vector<std::int64_t> oids;
  for (const auto& [name, table] : found) {
    claims_.erase(table.oid);
    oids.push_back(table.oid);
  }
  tables_.merge(found);
  if (!oids.empty()) claims_.merge(registry.claims(oids));
  for (Table& table : tables) {
    const bool created = table.created;
    table.learn(tables_, claims_, registry.pipeline());
    // Its claim may be still to come.
    table.created = table.created || created;
  }
}

void Session::note_origin(const Table& table) {
  const std::string origin = table.relation->schema + '.' + table.relation->table;
  const std::string& known = origins_.try_emplace(table.name, origin).first->second;
  if (known != origin)
    fail(ErrorKind::usage, "both {} and {} would go to {}. Leave out --schema, or one of the two", known, origin,
         table.sql);
}

bool Session::has_claim(const std::string& table) const {
  return std::ranges::any_of(find_tables(tables_, table), [this](const TargetTable* target) {
    const auto [first, end] = claims_.equal_range(target->oid);
    return std::any_of(first, end, [this](const auto& held) { return held.second.pipeline == registry.pipeline(); });
  });
}

/// On a connection of its own, since a new label cannot be used in the transaction that adds it.
void Session::provide_types(const Table& table) {
  const auto is_provided = [this](const UserType& type) { return std::ranges::contains(provided_types_, type); };
  if (table.target && std::ranges::all_of(table.relation->types, is_provided)) return;
  if (const std::optional<UserType> type = find_reordered_enum(connection, table)) {
    // Prepared statements and staging tables refer to the old type, so the session cannot continue.
    connection.execute("ROLLBACK; DISCARD TEMP");
    replace_enum(connection, *type);
    fail(ErrorKind::stale, "replaced the target's enum {}.{}, whose labels the source has in another order",
         type->schema, type->name);
  }
  const std::vector<std::string> missing = prerequisites(connection, table);
  if (!missing.empty()) {
    pg::Connection beside{pg::Address(plan.target)};
    beside.execute("SET lock_timeout = '10s'");
    for (const std::string& statement : missing) beside.execute(statement);
  }
  for (const UserType& type : table.relation->types) {
    std::erase_if(provided_types_, [&](const UserType& earlier) {
      return earlier.schema == type.schema && earlier.name == type.name && !type.name.empty();
    });
    if (!is_provided(type)) provided_types_.push_back(type);
  }
}

void Session::shape(Table& table, Coverage coverage) {
  if (table.is_replica()) {
    note_origin(table);
    provide_types(table);
    if (table.target && follow_partitions(connection, table)) {
      read_catalog();
      refresh(table);
    }
  }
  if (table.target && table.target->fires_triggers) {
    fail(ErrorKind::failed,
         "the triggers on {} would fire a second time for each row. Have a superuser run GRANT SET ON PARAMETER "
         "session_replication_role TO the role (PostgreSQL 15 or later), or disable them",
         table.sql);
  }
  if (!plan_alterations(table, ddl_context(table, coverage)).statements.empty()) alter(table, coverage);
  if (table.is_replica() && follow_inheritance(connection, plan, table)) refresh(table);
}

void Session::alter(Table& table, Coverage coverage) {
  // Another instance may be doing the same.
  lock_for_ddl(connection);
  refresh(table);
  const Alterations alterations = plan_alterations(table, ddl_context(table, coverage));
  if (!table.target) {
    if (const auto statement = create_schema_statement(table.schema)) connection.execute(*statement);
    table.created = true;
  } else {
    for (const std::string& column : excluded_columns(table)) quarantine.forget_column(connection, table.name, column);
  }
  for (const std::string& statement : alterations.statements) connection.execute(statement);
  table.created = table.created || alterations.takes_over;
  for (const std::string& note : alterations.notes) log::info("{}", note);
  // The other instances would take the rewrite for a TRUNCATE.
  if (table.target && table.is_shared() && !alterations.needs_image)
    registry.note_rewrite(table.target->oid, table.target->filenode);
  refresh(table);
}

void Session::add_key(Table& table) {
  if (!table.created || table.relation->key.empty() || !table.existing().primary_key_name.empty()) return;
  connection.execute(add_key_statement(table));
  refresh(table);
}

void Session::analyze(const Table& table) {
  // With the columns named, autovacuum still counts the rows as new, and comes for a full sample.
  std::string columns;
  for (const TargetColumn& column : table.existing().columns)
    columns += (columns.empty() ? "(" : ", ") + quote_name(column.name);
  if (!columns.empty()) connection.defer(fmt::format("ANALYZE {} {})", table.sql, columns));
}

void Session::save_claim(Table& table, const Claim& claim) {
  if (table.claim == claim) return;
  registry.save(claim, table.claim && table.claim->oid == claim.oid && table.claim->filenode == claim.filenode);
  table.claim = claim;
  table.claim->pipeline = registry.pipeline();
  auto [at, end] = claims_.equal_range(claim.oid);
  while (at != end) at = at->second.pipeline == registry.pipeline() ? claims_.erase(at) : std::next(at);
  claims_.emplace(claim.oid, *table.claim);
}

bool Session::has_rows(const Table& table, const std::string& condition) {
  return !connection.execute(fmt::format("SELECT FROM {} t WHERE {} LIMIT 1", table.only(), condition)).empty();
}

void Session::mark_doubted(const std::string& table) {
  connection.query("UPDATE rowtide.tables SET phase = 'doubted' WHERE pipeline = $1 AND table_name = $2",
                   {registry.pipeline(), table});
  for (auto& [oid, claim] : claims_) {
    if (claim.table == table && claim.pipeline == registry.pipeline()) claim.phase = Phase::doubted;
  }
}

void Session::doubt(const std::string& table, const std::string& reason) {
  connection.execute("ROLLBACK");
  mark_doubted(table);
  fail(ErrorKind::stale, "{}: {}; comparing the whole table with the target", table, reason);
}

}  // namespace rowtide::postgres

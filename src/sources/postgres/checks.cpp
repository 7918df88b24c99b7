#include "sources/postgres/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "config/check.hpp"
#include "pipeline/exclusions.hpp"
#include "sources/postgres/publication.hpp"
#include "sources/postgres/row_mapper.hpp"
#include "sources/postgres/source_catalog.hpp"

namespace rowtide::pgsource {
namespace {

constexpr std::uint64_t worrying_log_bytes = 1024 * mebibyte;

/// Logical senders match `synchronous_standby_names` as physical ones do: by `*`, or by `application_name`.
Findings check_standby_names(pg::Connection& connection) {
  const pg::Result matches = connection.execute(R"sql(
    SELECT names, application FROM current_setting('synchronous_standby_names') names, current_setting('application_name') application,
      regexp_matches(names, '"((?:[^"]|"")*)"|([^\s,()"]+)', 'g') token
    WHERE lower(coalesce(replace(token[1], '""', '"'), token[2])) IN ('*', lower(application)))sql");
  if (matches.empty()) return {};
  return {{.problem = fmt::format("the source's synchronous_standby_names, '{}', matches the application name {}, so "
                                  "every commit would wait for rowtide",
                                  matches.front().text(0), matches.front().text(1)),
           .advice = "List only the real standbys there, by name, and reload the server"}};
}

Findings check_server(pg::Connection& connection) {
  // Hosted servers grant the attribute through a role of their own.
  const pg::Result facts = connection.execute(R"(
    SELECT current_setting('wal_level'), pg_is_in_recovery(), quote_ident(current_user),
      EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
                                      OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')))");
  const pg::ResultRow& server = facts.front();
  Findings findings = check_standby_names(connection);
  if (server.text(0) != "logical") {
    findings.push_back({.problem = "the source's wal_level is " + server.text(0),
                        .advice = "Run ALTER SYSTEM SET wal_level = logical, and restart the server"});
  }
  if (server.flag(1))
    findings.push_back({.problem = "the source is a standby", .advice = "Point rowtide at the primary server"});
  if (!server.flag(3)) {
    findings.push_back({.problem = fmt::format("the role {} may not replicate", server.text(2)),
                        .advice = fmt::format("Have an administrator run: ALTER ROLE {} REPLICATION", server.text(2))});
  }
  return findings;
}

Findings check_names(const Plan& plan, const SourceTables& tables) {
  Findings findings;
  for (const std::string& name : plan.named_tables) {
    const auto has_name = [&](const auto& table) {
      return table.second.name() == name || table.second.relation.table == name;
    };
    if (plan.rules(name).enabled && std::ranges::none_of(tables, has_name)) {
      findings.push_back({Severity::error, name, "", "the database has no such table",
                          "Check the spelling and case; partitions go by their root's name"});
    }
  }
  return findings;
}

void check_slots(pg::Connection& connection, Findings& findings) {
  const pg::Result spare = connection.execute(R"(
    SELECT current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
           current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_stat_replication))");
  const std::vector<Slot> slots = own_slots(connection);
  const Severity severity = slots.empty() ? Severity::error : Severity::warning;
  if (spare.front().integer(0) <= 0) {
    findings.push_back({severity, "", "", "the source has no free replication slot",
                        "Raise max_replication_slots, or drop one that is unused"});
  }
  if (spare.front().integer(1) <= 0)
    findings.push_back({severity, "", "", "the source has no free WAL sender", "Raise max_wal_senders"});
  for (const Slot& slot : slots) {
    if (slot.lost) {
      findings.push_back({.problem = fmt::format("the slot {} has lost log that it needs", slot.name),
                          .advice = "Run its pipeline with --recopy"});
      continue;
    }
    findings.push_back({slot.retained_bytes > worrying_log_bytes ? Severity::warning : Severity::note, "", "",
                        fmt::format("the slot {} is {}, and holds {} MB of WAL", slot.name,
                                    slot.active ? "in use" : "idle", slot.retained_bytes / mebibyte),
                        "Keep its pipeline running, or remove it with `rowtide detach`"});
  }
}

void check_table(pg::Connection& connection, const Plan& plan, const SourceTable& table, Findings& findings) {
  for (const Leaf& leaf : table.leaves) {
    const pg::Result rights = connection.query(
        "SELECT has_table_privilege(oid, 'SELECT'), pg_has_role(relowner, 'USAGE'), relowner::regrole, "
        "quote_ident(current_user) FROM pg_class WHERE oid = $1",
        {std::to_string(leaf.id)});
    const pg::ResultRow& role = rights.front();
    const auto error = [&](std::string problem, std::string advice) {
      findings.push_back({Severity::error, table.name(), "", std::move(problem), std::move(advice)});
    };
    if (!role.flag(0))
      error("the role may not read it",
            fmt::format("Have its owner run: GRANT SELECT ON {} TO {}", leaf.sql, role.text(3)));
    if (!leaf.is_logged)
      error(fmt::format("its partition {} is unlogged", leaf.sql),
            fmt::format("Run: ALTER TABLE {} SET LOGGED", leaf.sql));
    if (!plan.publication.empty() || !leaf.is_logged) continue;
    if (!role.flag(1))
      error("only its owner may publish it",
            fmt::format("Run GRANT {} TO {}, or use --publication", role.text(2), role.text(3)));
    if (!leaf.has_identity) error("it has no replica identity", identity_cure(leaf));
  }
}

}  // namespace

void throw_unless_logical(pg::Connection& connection) { throw_if_errors(check_server(connection), ErrorKind::failed); }

void throw_if_synchronous_standby(pg::Connection& connection) {
  throw_if_errors(check_standby_names(connection), ErrorKind::failed);
}

void throw_if_two_phase(const std::optional<Slot>& slot) {
  if (!slot || !slot->is_two_phase) return;
  fail(ErrorKind::failed,
       "the replication slot {} has two_phase enabled, so it sends transactions before they commit. Create the slot "
       "without two_phase, or leave out --slot",
       slot->name);
}

void check_selection(pg::Connection& connection, const Plan& plan, bool streaming) {
  const SourceTables tables = read_tables(connection, plan, plan.publication);
  throw_if_errors(check_names(plan, tables), ErrorKind::usage);
  for (const auto& [id, table] : tables) check_rules(table.relation, plan.rules_of(table.relation), streaming);
}

Findings diagnose(const Plan& plan) {
  pg::Connection connection = connect(plan);
  check_selection(connection, plan, true);
  Findings findings = check_server(connection);
  check_slots(connection, findings);
  throw_if_two_phase(find_slot(connection, plan.slot));
  if (plan.publication.empty()) {
    const pg::Result database = connection.execute(
        "SELECT has_database_privilege(current_database(), 'CREATE'), format('GRANT CREATE ON DATABASE %I TO %I', "
        "current_database(), current_user)");
    if (!database.front().flag(0))
      findings.push_back({.problem = "the role may not create a publication",
                          .advice = "Have an administrator run: " + database.front().text(1)});
  } else if (!Publication(connection, plan, "").exists()) {
    findings.push_back({.problem = "the source has no publication " + plan.publication,
                        .advice = "Create it, or leave out --publication"});
  }
  std::vector<Relation> relations;
  for (const auto& [id, table] : read_tables(connection, plan, plan.publication)) {
    check_table(connection, plan, table, findings);
    relations.push_back(table.relation);
  }
  findings.append_range(
      find_unmatched_exclusions(plan, relations, find_column_names(connection, plan.other_tables.exclude_columns)));
  return findings;
}

}  // namespace rowtide::pgsource

#include "sources/postgres/publication.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"
#include "sources/postgres/source_catalog.hpp"

namespace rowtide::pgsource {
namespace {

/// By quoted name. A root stands for its partitions, the future ones too, only where all of them are safe.
std::map<Oid, std::string> safe_to_publish(const SourceTables& tables) {
  std::map<Oid, std::string> names;
  for (const auto& [id, table] : tables) {
    const auto is_safe = [](const Leaf& leaf) { return leaf.has_identity || !leaf.is_logged; };
    if (table.passes_identity_on && std::ranges::all_of(table.leaves, is_safe)) {
      names[id] = quote_name(table.relation.schema) + '.' + quote_name(table.relation.table);
      continue;
    }
    for (const Leaf& leaf : table.leaves) {
      if (leaf.has_identity && leaf.is_logged) names[leaf.id] = leaf.sql;
    }
  }
  return names;
}

}  // namespace

std::string identity_cure(const Leaf& leaf) {
  return fmt::format("Give it a primary key, or run: ALTER TABLE {} REPLICA IDENTITY FULL", leaf.sql);
}

Publication::Publication(pg::Connection& connection, const Plan& plan, const std::string& own_name)
    : connection_(connection), plan_(plan), name_(is_own() ? own_name : plan.publication) {}

Publication::~Publication() {
  if (!plan_.ephemeral || !is_own()) return;
  try {
    pg::Connection(pg::Address(plan_.source)).execute("DROP PUBLICATION IF EXISTS " + quote_name(name_));
  } catch (const Error& error) {
    log::warning("the publication {} stays ({}); the next run, or `rowtide detach`, removes it", name_, error.what());
  }
}

bool Publication::exists() {
  return !connection_.query("SELECT FROM pg_publication WHERE pubname = $1", {name_}).empty();
}

void Publication::create() {
  if (!is_own()) {
    if (!exists())
      fail(ErrorKind::failed, "the source has no publication {}. Create it, or leave out --publication", name_);
    return;
  }
  const SourceTables tables = read();
  std::vector<std::string> cures;
  for (const auto& table : tables) {
    for (const Leaf& leaf : table.second.leaves) {
      if (!leaf.has_identity && leaf.is_logged)
        cures.push_back(fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL;", leaf.sql));
    }
  }
  if (!cures.empty()) {
    fail(ErrorKind::failed,
         "{} no replica identity, so publishing would make the application's updates and deletes fail. Add a primary "
         "key, leave tables out with --tables, or run: {}",
         log::count(cures.size(), "table") + (cures.size() == 1 ? " has" : " have"), fmt::join(cures, " "));
  }
  std::string listed;
  for (const auto& table : safe_to_publish(tables))
    listed += (listed.empty() ? " FOR TABLE ONLY " : ", ONLY ") + table.second;
  // From this version on, updates and deletes fail if a full identity has generated columns that are not published.
  if (PQserverVersion(connection_.get()) >= 180'000) listed += " WITH (publish_generated_columns = stored)";
  connection_.execute(
      fmt::format("DROP PUBLICATION IF EXISTS {0}; CREATE PUBLICATION {0}{1}", quote_name(name_), listed));
}

SourceTables Publication::reconcile() {
  errors_.clear();
  SourceTables tables = is_own() ? alter_members() : read();
  for (const auto& [id, table] : tables) report_unpublished_leaves(table);
  return tables;
}

SourceTables Publication::alter_members() {
  SourceTables tables = read();
  std::map<Oid, std::string> to_add = safe_to_publish(tables);
  std::vector<std::string> to_drop;
  for (const pg::ResultRow& row : connection_.query("SELECT prrelid, prrelid::regclass FROM pg_publication_rel JOIN "
                                                    "pg_publication p ON p.oid = prpubid WHERE pubname = $1",
                                                    {name_})) {
    if (to_add.erase(row.oid(0)) == 0) to_drop.push_back(row.text(1));
  }
  unsettled_ = false;
  const auto alter = [&](std::string_view action, const std::string& table) {
    try {
      // Waiting for this lock holds up no reader or writer, but it does hold up the stream.
      connection_.execute(fmt::format("SET LOCAL lock_timeout = '1s'; ALTER PUBLICATION {} {} TABLE ONLY {}",
                                      quote_name(name_), action, table));
    } catch (const pg::ServerError& error) {
      unsettled_ = true;
      report(fmt::format("cannot {} {} in the publication {}: {}", lower_case(action), table, name_, error.what()));
    }
  };
  // In this order, so that partitions which take their root's place are never left out.
  for (const auto& table : to_add) alter("ADD", table.second);
  for (const std::string& table : to_drop) alter("DROP", table);
  return to_add.empty() && to_drop.empty() ? tables : read();
}

void Publication::report_unpublished_leaves(const SourceTable& table) {
  const bool is_covered = !table.root_memberships.empty() || std::ranges::any_of(table.leaves, &Leaf::published);
  if (!is_own() && !is_covered) {
    const auto names_table = [&](const std::string& name) {
      return name == table.name() || name == table.relation.table;
    };
    if (plan_.selected_by_flag && std::ranges::any_of(plan_.named_tables, names_table))
      report(fmt::format("{} is not in the publication {}. Add it there, or remove it from --tables", table.name(),
                         name_));
    return;
  }
  for (const Leaf& leaf : table.leaves) {
    if (!leaf.is_logged) {
      report(fmt::format(
          "the partition {0} of {1} is unlogged, so its rows are NOT replicated. Run: ALTER TABLE {0} SET LOGGED",
          leaf.sql, table.name()));
    } else if (is_own() && !leaf.has_identity) {
      report(fmt::format("{} has no replica identity, and is NOT being followed. {}", leaf.sql, identity_cure(leaf)));
    }
  }
}

SourceTables Publication::read() {
  connection_.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  SourceTables tables = read_tables(connection_, plan_, name_);
  connection_.execute("COMMIT");
  return tables;
}

void Publication::report(const std::string& message) {
  errors_.push_back(message);
  if (plan_.follows && reported_.insert(message).second) log::write(log::Level::error, message);
}

}  // namespace rowtide::pgsource

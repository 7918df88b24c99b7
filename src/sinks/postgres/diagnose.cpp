#include "sinks/postgres/diagnose.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "change/text.hpp"
#include "sinks/postgres/guards.hpp"

namespace rowtide::postgres {
namespace {

class PrivilegeCheck {
 public:
  PrivilegeCheck(pg::Connection& connection, Findings& findings) : connection_(connection), findings_(findings) {
    const pg::Result names = connection.execute("SELECT quote_ident(current_user), current_database()");
    role_ = names.front().text(0);
    database_ = names.front().text(1);
  }

  bool on_database(const std::string& privilege) {
    return require("database", database_, quote_name(database_), privilege);
  }

  /// Spares on_table() its questions about those of the tables that lack nothing.
  void survey(const std::vector<Table>& tables) {
    std::string names;
    for (const Table& table : tables) names += (names.empty() ? "" : ", ") + pg::quote_literal(table.sql);
    writable_ = connection_
                    .execute(fmt::format(R"(
      SELECT json_agg(name) FROM unnest(ARRAY[{}]::text[]) name WHERE (SELECT bool_and(has_table_privilege(name, wanted))
        FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) wanted))",
                                         names))
                    .front()
                    .texts(0);
  }

  /// Returns whether the table can be read.
  bool on_table(const std::string& sql) {
    if (std::ranges::contains(writable_, sql)) return true;
    for (const char* privilege : {"INSERT", "UPDATE", "DELETE"}) require("table", sql, sql, privilege);
    return require("table", sql, sql, "SELECT");
  }

  /// Another role may have made rowtide's own tables. Returns whether they can be read.
  bool on_bookkeeping() {
    bool readable = true;
    const pg::Result tables = connection_.execute(
        "SELECT format('rowtide.%I', tablename) FROM pg_tables WHERE schemaname = 'rowtide' ORDER BY 1");
    for (const pg::ResultRow& row : tables) {
      const std::string sql = row.text(0);
      readable = (sql == "rowtide.format" ? require("table", sql, sql, "SELECT") : on_table(sql)) && readable;
    }
    return readable;
  }

  /// Returns whether the schema's tables can be looked at.
  bool on_schema(const std::string& schema, bool to_create_tables) {
    if (connection_.query("SELECT FROM pg_namespace WHERE nspname = $1", {schema}).empty()) {
      if (!std::exchange(asked_to_create_, true)) on_database("CREATE");
      return true;
    }
    if (to_create_tables) require("schema", schema, quote_name(schema), "CREATE");
    return require("schema", schema, quote_name(schema), "USAGE");
  }

 private:
  bool require(std::string_view kind, const std::string& name, const std::string& sql, const std::string& privilege) {
    if (connection_.query(fmt::format("SELECT has_{}_privilege($1, $2)", kind), {name, privilege}).front().flag(0))
      return true;
    findings_.push_back(
        {Severity::error, "", "", fmt::format("the role {} lacks {} on the {} {}", role_, privilege, kind, name),
         fmt::format("Have an administrator run: GRANT {} ON {} {} TO {}", privilege, kind, sql, role_)});
    return false;
  }

  pg::Connection& connection_;
  Findings& findings_;
  std::string role_;
  std::string database_;
  std::vector<std::string> writable_;
  bool asked_to_create_ = false;
};

bool has_type(pg::Connection& connection, const std::string& name) {
  try {
    return !connection.query("SELECT to_regtype($1)", {name}).front().is_null(0);
  } catch (const pg::ServerError& error) {
    // A wrong modifier is an error.
    if (error.kind() == ErrorKind::transient) throw;
    return false;
  }
}

void check_pinned_types(pg::Connection& connection, const Table& table, Findings& findings) {
  std::map<std::string, std::string> types;
  for (const auto& [column, type] : table.rules->types) types[column] = type.sql_type;
  for (const auto& [column, field] : table.rules->extra_fields) types[column] = field.type.sql_type;
  for (const auto& [column, name] : types) {
    // rowtide creates the types that a PostgreSQL source's columns have.
    const auto is_provided = [&](const UserType& type) { return name == type.name || name.ends_with('.' + type.name); };
    if (std::ranges::any_of(table.relation->types, is_provided) || has_type(connection, name)) continue;
    findings.push_back({Severity::error, table.name, column, fmt::format("the target has no type {}", name),
                        "Correct the name in the configuration, or create the type"});
  }
}

}  // namespace

Findings diagnose(const Plan& plan, const std::string& source_identity, const std::vector<RelationPtr>& tables) {
  Metrics unused;
  Session session(plan, unused);
  Findings findings;
  if (session.connection.execute("SHOW transaction_read_only").front().text(0) == "on") {
    findings.push_back({Severity::error, "", "", "the target is read-only", "Point rowtide at the primary server"});
  }
  PrivilegeCheck privileges(session.connection, findings);
  privileges.on_database("TEMPORARY");
  if (!privileges.on_schema("rowtide", false)) return findings;
  if (!privileges.on_bookkeeping()) return findings;
  if (!session.registry.exists()) privileges.on_schema("rowtide", true);
  session.registry.identify(source_identity);
  session.read_catalog();

  std::vector<Table> existing;
  std::map<std::string, bool> needs_tables{{plan.schema, false}};
  for (const RelationPtr& relation : tables) {
    Table table = session.recall(relation);
    check_pinned_types(session.connection, table, findings);
    needs_tables[table.schema] |= !table.target;
    if (table.target) existing.push_back(std::move(table));
  }
  for (const auto& [schema, to_create] : needs_tables) {
    if (!privileges.on_schema(schema, to_create)) return findings;
  }
  privileges.survey(existing);
  for (const Table& table : existing) {
    if (table.existing().fires_triggers) {
      findings.push_back({Severity::error, table.name, "", "its triggers would fire a second time",
                          "Have a superuser GRANT SET ON PARAMETER session_replication_role to the role"});
    }
    if (privileges.on_table(table.sql) && !plan.adopt && belongs_to_others(session, table)) {
      findings.push_back({Severity::error, table.name, "",
                          "the target's table has rows that this pipeline did not write",
                          "Replace them with --adopt, or choose another --schema"});
    }
  }
  return findings;
}

}  // namespace rowtide::postgres

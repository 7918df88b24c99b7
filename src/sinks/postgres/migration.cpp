#include "sinks/postgres/migration.hpp"

#include <algorithm>

#include "change/fail.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/guards.hpp"
#include "sinks/postgres/user_types.hpp"

namespace rowtide::postgres {

std::vector<std::string> migrate(Session& session, const std::vector<RelationPtr>& relations, bool dry_run) {
  std::vector<std::string> statements;
  for (const RelationPtr& relation : relations) {
    for (std::string& statement : prerequisites(session.connection, session.recall(relation))) {
      if (!std::ranges::contains(statements, statement)) statements.push_back(std::move(statement));
    }
  }
  const std::string begin = dry_run ? "BEGIN READ ONLY" : "BEGIN";
  session.connection.execute(begin);
  for (std::size_t seen = 0; const RelationPtr& relation : relations) {
    if (++seen % tables_per_transaction == 0) session.connection.execute("COMMIT; " + begin);
    Table table = session.recall(relation);
    const Alterations alterations = plan_alterations(table, session.ddl_context(table, Coverage::changes));
    if (alterations.statements.empty()) continue;
    if (belongs_to_others(session, table) && !session.plan.adopt) {
      fail(ErrorKind::failed, "{} has rows that this pipeline did not write. Use --adopt, or another --schema",
           table.name);
    }
    if ((alterations.needs_image || table.is_replica()) && table.is_ours()) {
      log::info("{} can only change together with its rows, which the next sync does", table.name);
      continue;
    }
    const bool is_new = !table.target;
    statements.insert(statements.end(), alterations.statements.begin(), alterations.statements.end());
    if (is_new && !relation->key.empty()) statements.push_back(add_key_statement(table));
    if (dry_run) continue;

    const std::optional<Claim> earlier = table.claim;
    const bool in_step =
        earlier && earlier->filenode == table.existing().filenode && earlier->rules == table.updated_claim({}).rules;
    session.shape(table, Coverage::changes);
    if (is_new) session.add_key(table);
    if (!table.is_ours()) {
      session.save_claim(table, table.updated_claim(Phase::declared));
    } else {
      session.save_claim(table, table.updated_claim(in_step ? earlier->phase : Phase::doubted));
    }
  }
  session.connection.execute("COMMIT");
  return statements;
}

}  // namespace rowtide::postgres

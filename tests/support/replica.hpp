#pragma once

#include <fmt/core.h>

#include <sstream>

#include "support/postgres.hpp"
#include "support/program.hpp"

namespace rowtide::test {

/// The first of the source's tables whose rows, as text, are not the same in the target. Empty if there is none.
inline std::string difference(Sql& source, Sql& target) {
  std::istringstream queries(source(R"(
    SELECT format('SELECT %L, count(*), md5(string_agg(r, '''' ORDER BY r)), left(min(r), 200) FROM (SELECT ROW(%s)::text r FROM %I.%I) rows',
                  relname, string_agg(quote_ident(attname), ', '), nspname, relname)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)' AND attnum > 0 AND NOT attisdropped
    GROUP BY nspname, relname)"));
  for (std::string query; std::getline(queries, query);) {
    const std::string wanted = source(query);
    try {
      if (const std::string found = target(query); found != wanted)
        return fmt::format("{} is copied as {}", wanted, found);
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }
  return "";
}

inline testing::AssertionResult converges(Sql& source, Sql& target, const Process& follower) {
  std::string found;
  const bool equal = wait_until([&] { return (found = difference(source, target)).empty(); });
  return testing::AssertionResult(equal) << found << '\n' << follower.log();
}

/// A fixture that replicates the database `source` into `target`.
class ReplicaTest : public PipelineTest {
 protected:
  [[nodiscard]] std::string source_address() const override { return source.url(); }
  [[nodiscard]] std::string target_address() const override { return target.url_as(role); }

  /// `sync --once` succeeds, and leaves the target equal to the source. Its log is then in `last_log`.
  testing::AssertionResult replicates(const Words& flags = {}) {
    const Outcome outcome = once(flags);
    last_log = outcome.log;
    if (outcome.status != 0) return succeeded(outcome);
    const std::string found = difference(source, target);
    return testing::AssertionResult(found.empty()) << found << '\n' << outcome.log;
  }

  /// The same, by the stream alone.
  testing::AssertionResult streams() {
    testing::AssertionResult result = replicates();
    if (result && (last_log.contains("loaded") || last_log.contains("warning"))) {
      return testing::AssertionFailure() << last_log;
    }
    return result;
  }

  /// From here on, rowtide and the test use the target as a role that merely owns it.
  void give_up_superuser() {
    role = target.name();
    target(fmt::format("CREATE ROLE {0} LOGIN; ALTER DATABASE {0} OWNER TO {0}; SET ROLE {0}", role));
  }

  void on_both(const std::string& sql) {
    source(sql);
    target(sql);
  }

  Postgres source;
  Postgres target;
  std::string role = "postgres";
  std::string last_log;
};

}  // namespace rowtide::test

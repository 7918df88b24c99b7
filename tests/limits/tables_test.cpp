// Many tables in one transaction. The target has few locks, so that hundreds of tables stand for thousands.
#include <fmt/core.h>

#include <array>

#include "support/mirror.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

constexpr int table_count = 600;

/// `pattern` for each table: {0} is its name, and {1} one of several types.
std::string for_each_table(std::string_view pattern) {
  constexpr std::array types{"text", "bigint", "numeric"};
  std::string sql;
  for (std::size_t number = 0; number < table_count; ++number)
    sql += fmt::format(fmt::runtime(pattern), fmt::format("t{}", number), types.at(number % types.size())) + ';';
  return "BEGIN;" + sql + "COMMIT";
}

class ManyTables : public ProgramTest {
 protected:
  [[nodiscard]] Outcome sync(const std::string& source) const { return run({"sync", "--once", source, target.url()}); }

  testing::AssertionResult mirrors() {
    const Outcome outcome = sync(app.path());
    const std::string found = outcome.status == 0 ? difference(app, target) : outcome.log;
    return testing::AssertionResult(found.empty()) << found;
  }

  void fill_app() {
    app(for_each_table("CREATE TABLE {0} (id INTEGER PRIMARY KEY, v {1}); INSERT INTO {0} VALUES (1, 1), (2, 2)"));
  }

  Server server{{"max_connections=10", "max_wal_senders=0", "max_replication_slots=0"}};
  Postgres target{server};
  Sqlite app{directory / "app.db"};
};

TEST_F(ManyTables, FromSqliteTheyAreCreatedChangedAndComparedTogether) {
  app("CREATE TABLE first (id INTEGER PRIMARY KEY)");
  ASSERT_TRUE(mirrors());
  fill_app();
  ASSERT_TRUE(mirrors());
  app(for_each_table("UPDATE {0} SET v = 5 WHERE id = 1; DELETE FROM {0} WHERE id = 2; INSERT INTO {0} VALUES (3, 3)"));
  ASSERT_TRUE(mirrors());
  app(for_each_table("UPDATE {0} SET v = 6 WHERE id = 1; DELETE FROM {0} WHERE id = 3; INSERT INTO {0} VALUES (4, 4)"));
  std::filesystem::remove_all(directory / "state");
  EXPECT_TRUE(mirrors());
}

TEST_F(ManyTables, OthersRowsAreKeptInEveryOne) {
  fill_app();
  target(for_each_table("CREATE TABLE {0} (id bigint, v {1}); INSERT INTO {0} VALUES (9, '9')"));
  EXPECT_TRUE(failed(sync(app.path()), 1, {"--adopt", "t0: 2 inserted", "t500: 2 inserted, 0 updated, 1 deleted"}));
  EXPECT_EQ(target("SELECT * FROM t500"), "9|9");
}

TEST_F(ManyTables, MigrateCreatesThem) {
  fill_app();
  ASSERT_TRUE(succeeded(run({"migrate", app.path(), target.url()})));
  EXPECT_EQ(target("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), std::to_string(table_count));
}

TEST_F(ManyTables, FromPostgresTheyAreCopiedAndChangedTogether) {
  Postgres source;
  source(for_each_table("CREATE TABLE {0} (id int PRIMARY KEY, v {1}); INSERT INTO {0} SELECT generate_series(1, 50)"));
  ASSERT_TRUE(succeeded(sync(source.url())));
  source(for_each_table("UPDATE {0} SET v = id"));
  ASSERT_TRUE(succeeded(sync(source.url())));
  EXPECT_EQ(difference(source, target), "");
}

}  // namespace
}  // namespace rowtide::test

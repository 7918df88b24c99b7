// Following a database's rows and schema.
#include <fmt/core.h>

#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

using Changes = MirrorTest;

TEST_F(Changes, OnlyDifferencesAreWritten) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT);" + with_numbers(1000) + "INSERT INTO t SELECT i, i FROM n");
  ASSERT_TRUE(succeeded(run(command({"backfill"}))));
  const std::string untouched = "SELECT sum(xmin::text::bigint) FROM t WHERE id BETWEEN 10 AND 1000";
  const std::string before = target(untouched);
  app("UPDATE t SET v = v; UPDATE t SET v = 'x' WHERE id < 3; DELETE FROM t WHERE id = 5; INSERT INTO t VALUES (2000, "
      "'')");
  EXPECT_THAT(once({"--json"}).out, HasSubstr(R"("inserted":1,"updated":2,"deleted":1)"));
  EXPECT_EQ(target(untouched), before);
  EXPECT_EQ(difference(app, target), "");
}

TEST_F(Changes, KeysMayMoveBetweenRowsAndTradePlaces) {
  app("CREATE TABLE t(k TEXT PRIMARY KEY, v INT); INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3)");
  ASSERT_TRUE(mirrors());
  app("UPDATE t SET k = 'tmp' WHERE v = 1; UPDATE t SET k = 'a' WHERE v = 2; UPDATE t SET k = 'b' WHERE v = 1; "
      "REPLACE INTO t VALUES ('c', 3)");
  EXPECT_THAT(once({"--json"}).out, HasSubstr(R"("inserted":0,"updated":2,"deleted":0)"));
  EXPECT_EQ(difference(app, target), "");
}

TEST_F(Changes, NewTablesAndColumnsFollowAndDroppedOnesStay) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, old TEXT); INSERT INTO t VALUES (1, 'kept'); "
      "CREATE TABLE gone(x INT); INSERT INTO gone VALUES (1)");
  const auto follower = follow();
  app("ALTER TABLE t ADD fresh INT DEFAULT 4; ALTER TABLE t DROP old; DROP TABLE gone; "
      "CREATE TABLE more(x INT); INSERT INTO more VALUES (2)");
  ASSERT_TRUE(converges(*follower));
  EXPECT_EQ(target("SELECT old, x FROM t, gone"), "kept|1");
  EXPECT_TRUE(succeeded(follower->stop()));
}

TEST_F(Changes, ReadersSeeOnlyStatesThatTheSourceWasIn) {
  app("CREATE TABLE a(id INTEGER PRIMARY KEY, n INT); CREATE TABLE b(id INTEGER PRIMARY KEY, n INT);" +
      with_numbers(100) + "INSERT INTO a SELECT i, 0 FROM n; INSERT INTO b SELECT * FROM a");
  const auto follower = follow();
  for (int step = 1; step <= 400; ++step) {
    app(fmt::format("BEGIN; UPDATE a SET n = n + {0} WHERE id = {1}; UPDATE b SET n = n - {0} WHERE id = {1}; COMMIT",
                    step, 1 + (step % 100)));
    ASSERT_EQ(target("SELECT (SELECT sum(n) FROM a) + (SELECT sum(n) FROM b)"), "0");
  }
  EXPECT_TRUE(converges(*follower));
}

TEST_F(Changes, MigratePrintsAndAppliesTheTables) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')");
  const Outcome dry = run(command({"migrate", "--dry-run"}));
  EXPECT_THAT(dry.out, HasSubstr(R"(CREATE TABLE "public"."t")"));
  EXPECT_EQ(target("SELECT to_regclass('t'), to_regnamespace('rowtide')"), "|");
  EXPECT_EQ(run(command({"migrate"})).out, dry.out);
  EXPECT_EQ(target("SELECT count(*) FROM t"), "0");
  EXPECT_TRUE(mirrors());
  EXPECT_EQ(run(command({"migrate"})).out, "");
}

TEST_F(Changes, ALoadEndsWithKeyStatisticsAndLz4) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT);" + with_numbers(1500) +
      "INSERT INTO t SELECT i, printf('%.9000c', 'v') || i FROM n");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(target("SELECT reltuples, relhasindex, (SELECT DISTINCT pg_column_compression(v) FROM t) FROM pg_class "
                   "WHERE relname = 't'"),
            "1500|t|lz4");
  app("CREATE TABLE small(id INTEGER PRIMARY KEY); INSERT INTO small VALUES (1)");
  ASSERT_TRUE(mirrors());
  ASSERT_TRUE(succeeded(once({"--schema", "again"})));
  EXPECT_EQ(target("SELECT count(*) FROM pg_stats WHERE schemaname IN ('public', 'again')"), "6");
}

}  // namespace
}  // namespace rowtide::test

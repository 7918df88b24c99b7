#include "operate/monitoring.hpp"
#include "support/mirror.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

constexpr const char* source_rows =
    "CREATE TABLE t(id INTEGER PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, -2), (3, 300)";

template <typename Pipeline>
class QuarantineOf : public Pipeline {
 protected:
  QuarantineOf() {
    this->target(
        "CREATE TABLE t(id int PRIMARY KEY, n int CONSTRAINT low CHECK (n > 0) CONSTRAINT high CHECK (n < 9))");
  }

  Json listed() { return result_of(this->run(this->command({"quarantine", "list", "--json"})))["rows"]; }
  Outcome retry() { return this->run(this->command({"quarantine", "retry"})); }

  void retries_as_the_causes_go() {
    ASSERT_EQ(listed().size(), 2U);
    this->target("ALTER TABLE t DROP CONSTRAINT low");
    const Outcome partly = retry();
    EXPECT_TRUE(failed(partly, 1, {}));
    EXPECT_EQ(partly.out, "2 rows retried, 1 still in quarantine\n");
    EXPECT_EQ(listed().at(0)["values"], Json::parse(R"({"id": 3, "n": 300})"));
    this->target("ALTER TABLE t DROP CONSTRAINT high");
    EXPECT_TRUE(succeeded(retry()));
    EXPECT_EQ(this->target("SELECT sum(n) FROM t"), "299");
    EXPECT_EQ(listed(), Json::array());
  }
};

using SqliteQuarantine = QuarantineOf<MirrorTest>;
using PostgresQuarantine = QuarantineOf<ReplicaTest>;

TEST_F(SqliteQuarantine, RetriesWithNoSyncRunning) {
  app(source_rows);
  ASSERT_EQ(once().status, 1);
  retries_as_the_causes_go();
}

TEST_F(SqliteQuarantine, RetriesBesideARunningSync) {
  app(source_rows);
  const auto follower = follow();
  retries_as_the_causes_go();
  app("INSERT INTO t VALUES (4, 4)");
  EXPECT_TRUE(converges(*follower));
}

TEST_F(PostgresQuarantine, RetriesWithNoSyncRunning) {
  source(source_rows);
  ASSERT_EQ(once().status, 1);
  retries_as_the_causes_go();
}

TEST_F(PostgresQuarantine, RetriesBesideARunningSync) {
  source(source_rows);
  const auto follower = follow();
  retries_as_the_causes_go();
  source("INSERT INTO t VALUES (4, 4)");
  EXPECT_TRUE(converges(source, target, *follower));
}

TEST_F(SqliteQuarantine, ListsEveryRowOfTheSelectedTablesWithItsReason) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT); CREATE TABLE u(n); " + with_numbers(250) +
      " INSERT INTO t SELECT i, 0 FROM n");
  ASSERT_EQ(once().status, 1);
  EXPECT_EQ(listed().size(), 250U);
  EXPECT_THAT(run(command({"quarantine", "list"})).out, testing::ContainsRegex("\nt\t17\t[^\n]*\"low\""));
  EXPECT_EQ(run(command({"quarantine", "list", "--tables", "u"})).out, "");
}

TEST_F(SqliteQuarantine, WithNothingToRetryNothingIsStarted) {
  app(source_rows);
  EXPECT_TRUE(succeeded(retry()));
  EXPECT_EQ(target("SELECT to_regnamespace('rowtide')"), "");
  EXPECT_TRUE(failed(run({"quarantine", "list", app.path(), "out.jsonl"}), 2, {"PostgreSQL target"}));
}

}  // namespace
}  // namespace rowtide::test

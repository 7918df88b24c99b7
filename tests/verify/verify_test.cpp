// `rowtide verify`, for both sources.
#include <thread>

#include "support/mirror.hpp"
#include "support/random.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

class VerifySqlite : public MirrorTest {
 protected:
  void SetUp() override {
    app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT, at DATETIME, price DECIMAL);" + with_numbers(50) +
        "INSERT INTO t SELECT i, 'v' || i, '2024-01-01 10:00:00+02:00', i / 4.0 FROM n; "
        R"(CREATE TABLE odd(k TEXT PRIMARY KEY, j JSON); INSERT INTO odd VALUES (NULL, '{"b":1,  "a":2}'), ('k', 'plain'))");
  }

  Outcome verify(const std::string& flag = "-v") { return run(command({"verify", flag})); }
};

TEST_F(VerifySqlite, NamesCountsAndKeysAndRepairsOnlyThoseRows) {
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(verify().out, "52 rows in 2 tables: the copy is equal to the source\n");
  target(
      "DELETE FROM t WHERE id < 8; INSERT INTO t(id) VALUES (99); UPDATE t SET at = at + '1 microsecond' WHERE id = "
      "20; UPDATE odd SET j = '1' WHERE k = 'k'");
  const std::string untouched = target("SELECT sum(xmin::text::bigint) FROM t WHERE id BETWEEN 21 AND 50");
  const Outcome outcome = verify();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(
      outcome.out,
      "odd: 0 missing, 0 extra, 1 different (2)\nt: 7 missing (1, 2, 3, 4, 5, ...), 1 extra (99), 1 different (20)\n"
      "52 rows in 2 tables: 2 tables not equal\n");
  EXPECT_THAT(verify("--json").out, HasSubstr(R"("missing":7,"extra":1,"different":1)"));
  EXPECT_TRUE(succeeded(verify("--repair")));
  EXPECT_TRUE(succeeded(verify()));
  EXPECT_EQ(target("SELECT sum(xmin::text::bigint) FROM t WHERE id BETWEEN 21 AND 50"), untouched);
}

TEST_F(VerifySqlite, HonoursFiltersExtraFieldsAndDeletes) {
  for (const std::string deletes : {"keep", "mark"}) {
    configure("target: {schema: " + deletes + "}\nsource: {instance: a}\ndefaults: {deletes: " + deletes +
              ", extra_fields: {seen: '${now}', of: '${table}'}}\n"
              "tables: {t: {exclude_columns: [v], filters: [{column: id, op: gt, value: 10}]}}");
    ASSERT_TRUE(succeeded(once()));
    app("DELETE FROM t WHERE id = (SELECT min(id) FROM t WHERE id > 10)");
    EXPECT_EQ(verify().status, deletes == "keep" ? 0 : 1);
    EXPECT_TRUE(succeeded(verify("--repair")));
    EXPECT_EQ(target("SELECT count(*) FROM " + deletes + ".t"), deletes == "keep" ? "40" : "39");
  }
}

TEST_F(VerifySqlite, ARepairAheadOfThePipelineDoesNotMisleadItsNextRun) {
  ASSERT_TRUE(succeeded(once()));
  app("UPDATE t SET v = 'for a while' WHERE id = 1");
  ASSERT_TRUE(succeeded(verify("--repair")));
  app("UPDATE t SET v = 'v1' WHERE id = 1");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT v FROM t WHERE id = 1"), "v1");
}

TEST_F(VerifySqlite, MissingTablesRefusedRowsAndRepeatedKeysAreDifferences) {
  target("CREATE TABLE t(id bigint, v varchar(2), at timestamptz, price numeric)");
  ASSERT_EQ(once().status, 1);
  target("DROP TABLE odd; INSERT INTO t SELECT * FROM t WHERE id = 1");
  EXPECT_THAT(verify().out,
              testing::StartsWith("odd: the target lacks the table\nt: 0 missing, 1 extra (1), 41 different (10, "));
  EXPECT_EQ(verify("--repair").status, 1);
  EXPECT_EQ(target("SELECT count(*), (SELECT count(*) FROM odd) FROM t"), "9|2");
}

TEST_F(VerifySqlite, RaisesNoFalseAlarmBesideABusySource) {
  const auto follower = follow();
  target("UPDATE t SET v = 'tampered' WHERE id = 50");
  const std::jthread writer([this](const std::stop_token& stop) {
    for (Random random(1); !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
      app(fmt::format(
          "UPDATE t SET price = 1 - price WHERE id = {}; DELETE FROM t WHERE id = {}; INSERT INTO t(v) VALUES ('new')",
          random.below(10), 51 + random.below(3000)));
    }
  });
  const Outcome outcome = verify("--repair");
  EXPECT_THAT(outcome.out, testing::StartsWith("t: 0 missing, 0 extra, 1 different (50)\n"));
  EXPECT_TRUE(succeeded(outcome));
}

using VerifyPostgres = ReplicaTest;

TEST_F(VerifyPostgres, ComparesAnyTypeAndCountsTwins) {
  source(
      R"(CREATE SCHEMA s; CREATE TABLE s.t(id uuid PRIMARY KEY, j jsonb, a int[], at date); CREATE TABLE twins(n numeric, p point);
            ALTER TABLE twins REPLICA IDENTITY FULL; INSERT INTO twins VALUES (1.0, '(0,0)'), (1.0, '(0,0)'), (2, NULL);
            INSERT INTO s.t VALUES (gen_random_uuid(), '{"a": 1}', '{1}', 'infinity'))");
  ASSERT_TRUE(replicates());
  EXPECT_TRUE(succeeded(run(command({"verify"}))));
  target("UPDATE s.t SET a = '{2}'; UPDATE twins SET n = 1.00 WHERE ctid = '(0,1)'");
  const Outcome outcome = run(command({"verify"}));
  EXPECT_THAT(outcome.out, HasSubstr("s.t: 0 missing, 0 extra, 1 different"));
  EXPECT_THAT(outcome.out, HasSubstr("twins: 1 missing, 1 extra"));
  // The repair brings a row that the stream has yet to.
  source("INSERT INTO twins VALUES (3, NULL)");
  EXPECT_TRUE(succeeded(run(command({"verify", "--repair"}))));
  EXPECT_EQ(difference(source, target), "");
  EXPECT_TRUE(replicates());
}

TEST_F(VerifyPostgres, RaisesNoFalseAlarmBesideABusySource) {
  source("CREATE TABLE t(id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 20000), 0");
  const auto follower = follow();
  const std::jthread writer([this](const std::stop_token& stop) {
    for (Random random(1); !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
      source(fmt::format("UPDATE t SET n = 1 - n WHERE id IN ({}, {})", random.below(5), random.below(20'000)));
    }
  });
  EXPECT_TRUE(succeeded(run(command({"verify"}))));
}

}  // namespace
}  // namespace rowtide::test

// Changes from PostgreSQL, few enough to go one by one and many enough to be folded.
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

class Apply : public ReplicaTest, public testing::WithParamInterface<int> {
 protected:
  /// The numbers `i`, as a table.
  static std::string numbers() { return fmt::format(" FROM generate_series(1, {}) i", GetParam()); }
};

TEST_P(Apply, KeysThatChangeSwapAndComeBack) {
  source("CREATE TABLE t(id int PRIMARY KEY, v int); INSERT INTO t SELECT i, i" + numbers());
  ASSERT_TRUE(replicates());
  source(
      "UPDATE t SET id = -id; UPDATE t SET id = 1 - id WHERE v % 2 = 1; UPDATE t SET id = -1 - id WHERE v % 2 = 0; "
      "DELETE FROM t WHERE id % 3 = 0; INSERT INTO t SELECT i * 3, 0" +
      numbers() + "; DELETE FROM t WHERE id % 6 = 0");
  EXPECT_TRUE(streams());
}

TEST_P(Apply, UnchangedLargeValues) {
  source(
      "CREATE TABLE t(id int PRIMARY KEY, n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL; "
      "INSERT INTO t SELECT i, 0, repeat(i::text, 5000)" +
      numbers());
  ASSERT_TRUE(replicates());
  source(
      "UPDATE t SET n = 1; UPDATE t SET id = -id WHERE id % 2 = 0; UPDATE t SET body = NULL WHERE id = 1; UPDATE t SET "
      "n = 2");
  EXPECT_TRUE(streams());
}

TEST_P(Apply, TwinsWithNoKeyAndNoEquality) {
  source(R"(CREATE TABLE t(n numeric, j json, p point); ALTER TABLE t REPLICA IDENTITY FULL;
            INSERT INTO t SELECT (ARRAY[1.0, 1.00, NULL])[i % 3 + 1], '{"a": 1}', '(0,0)')" +
         numbers() + ", generate_series(1, 3) twin");
  ASSERT_TRUE(replicates());
  source(
      "DELETE FROM t WHERE (ctid::text::point)[1]::int % 2 = 0; UPDATE t SET p = '(1,1)' WHERE "
      "(ctid::text::point)[1]::int % 3 = 0");
  EXPECT_TRUE(streams());
}

TEST_P(Apply, TruncateBetweenRows) {
  source("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (0)");
  ASSERT_TRUE(replicates());
  source("INSERT INTO t SELECT i" + numbers() + "; TRUNCATE t; INSERT INTO t SELECT i * 2" + numbers());
  EXPECT_TRUE(streams());
}

TEST_P(Apply, ValuesAtTheEdgesOfTheirTypes) {
  const std::string rows =
      R"(, 'NaN'::real, 7.038531e-26::real, '-Infinity'::float8, 1e-30, '4713-01-01 BC'::date, 'infinity'::timestamp,
    '294276-12-31 23:59:59.999999+00'::timestamptz, gen_random_uuid(), '\x00'::bytea, E'\\N\t', ''::varchar(1), 'null'::jsonb)" +
      numbers();
  source("CREATE TABLE t(id, a, b, c, d, e, f, g, h, j, k, l, m) AS SELECT i" + rows +
         "; ALTER TABLE t ADD PRIMARY KEY (id); "
         "CREATE TABLE u AS SELECT i, gen_random_uuid() u, now() at, 1.10 n" +
         numbers() + "; ALTER TABLE u ADD PRIMARY KEY (u)");
  ASSERT_TRUE(replicates());
  source("INSERT INTO t SELECT -i" + rows + "; UPDATE t SET e = '-infinity' WHERE id > 0; UPDATE u SET n = n * 2");
  EXPECT_TRUE(streams());
}

TEST_P(Apply, UniqueValuesThatTradePlaces) {
  on_both("CREATE TABLE t(id int PRIMARY KEY, seat int UNIQUE)");
  source("INSERT INTO t SELECT i, i" + numbers());
  ASSERT_TRUE(replicates());
  source(
      "UPDATE t SET seat = -seat; UPDATE t SET seat = 1 - seat WHERE id % 2 = 1; UPDATE t SET seat = -1 - seat WHERE "
      "id % 2 = 0");
  EXPECT_TRUE(streams());
}

TEST_P(Apply, ForeignKeysWithoutSuperuser) {
  give_up_superuser();
  on_both(
      "CREATE TABLE tree(id int PRIMARY KEY, parent int REFERENCES tree); "
      "CREATE TABLE a_leaf(id int PRIMARY KEY, tree int REFERENCES tree DEFERRABLE INITIALLY DEFERRED)");
  source("INSERT INTO tree VALUES (0, 0); INSERT INTO a_leaf VALUES (0, 0)");
  ASSERT_TRUE(replicates());
  // Children come before their parents.
  source("INSERT INTO a_leaf SELECT i, i" + numbers() +
         fmt::format("; INSERT INTO tree SELECT i, (i + 1) % {}", GetParam() + 1) + numbers());
  ASSERT_TRUE(streams());
  source("DELETE FROM tree WHERE id > 0; DELETE FROM a_leaf WHERE id > 0");
  EXPECT_TRUE(streams());
}

TEST_P(Apply, IdentityAndGeneratedColumnsAndTriggersOfTheTarget) {
  on_both(
      R"(CREATE TABLE t(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, serial int GENERATED ALWAYS AS IDENTITY, n int,
                            twice int GENERATED ALWAYS AS (n * 2) STORED);
             CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = NEW.n + 1; RETURN NEW; END';
             CREATE TRIGGER bump BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION bump())");
  source("INSERT INTO t(n) SELECT i" + numbers());
  ASSERT_TRUE(replicates());
  source("UPDATE t SET n = 0; UPDATE t SET id = DEFAULT WHERE id % 2 = 0; INSERT INTO t(n) SELECT i" + numbers());
  EXPECT_TRUE(streams());
}

TEST_P(Apply, MissingRowsAreCountedAndHealed) {
  source("CREATE TABLE t(id int PRIMARY KEY, n int); INSERT INTO t SELECT i, 0" + numbers());
  ASSERT_TRUE(replicates());
  target("DELETE FROM t WHERE id <= 2; INSERT INTO t VALUES (0, 9)");
  source("DELETE FROM t WHERE id = 1; UPDATE t SET n = 1");
  const Outcome outcome = once({"--json"});
  EXPECT_THAT(outcome.out, HasSubstr(R"("missing":2)"));
  EXPECT_THAT(outcome.log, HasSubstr("found no row"));
  source("INSERT INTO t SELECT 1 - i, 2" + numbers());
  EXPECT_TRUE(replicates());
}

TEST_P(Apply, RefusedRowsGoToQuarantineAndLeaveIt) {
  target("CREATE TABLE t(id int PRIMARY KEY, n smallint CHECK (n >= 0)); CREATE TABLE k(n int CHECK (n >= 0))");
  source("CREATE TABLE t(id int PRIMARY KEY, n int); CREATE TABLE k(n int); ALTER TABLE k REPLICA IDENTITY FULL");
  const auto follower = follow();
  source("INSERT INTO t SELECT i, CASE i WHEN 1 THEN -1 WHEN 2 THEN 99999 ELSE i END" + numbers() +
         "; INSERT INTO k SELECT i - 2" + numbers());
  const std::string summary =
      "SELECT count(*), (SELECT count(*) FROM t), (SELECT count(*) FROM k) FROM rowtide.quarantine";
  const std::string expected = fmt::format("3|{}|{}", GetParam() - 2, GetParam() - 1);
  ASSERT_EQ(target.await(summary, expected), expected) << follower->log();
  source("UPDATE t SET n = 5 WHERE id <= 2");
  EXPECT_EQ(target.await("SELECT table_name FROM rowtide.quarantine", "k"), "k");
  EXPECT_EQ(target("SELECT sum(n) FROM t WHERE id <= 2"), "10");
}

TEST_P(Apply, ArchivesInstancesAndExtraFields) {
  configure(
      "source: {instance: a}\ndefaults: {exclude_columns: [secret], extra_fields: {label: '${row.id}!'}}\n"
      "tables: {kept: {deletes: keep}, marked: {deletes: mark}}");
  for (const char* name : {"kept", "marked", "plain"}) {
    source(fmt::format("CREATE TABLE {0}(id int PRIMARY KEY, secret text); INSERT INTO {0} SELECT i, 's'{1}", name,
                       numbers()));
  }
  ASSERT_TRUE(succeeded(once()));
  ASSERT_TRUE(succeeded(run(command({"backfill", "--instance", "b"}))));
  source(
      "DELETE FROM kept; DELETE FROM marked; INSERT INTO marked VALUES (1); INSERT INTO kept VALUES (1); TRUNCATE "
      "plain, kept");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(
      target("SELECT (SELECT count(*) FROM kept), (SELECT count(_deleted_at) + 1 FROM marked), count(*) FROM plain"),
      fmt::format("{0}|{1}|{1}", 2 * GetParam(), GetParam()));
  EXPECT_EQ(target("SELECT * FROM plain WHERE id = 2"), "b|2|2!");
}

INSTANTIATE_TEST_SUITE_P(Replica, Apply, testing::Values(4, 400));

using Replica = ReplicaTest;

TEST_F(Replica, ARowThatCannotBeHealedHasItsTableCopiedAgain) {
  source(
      "CREATE TABLE t(id int PRIMARY KEY, n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL; "
      "INSERT INTO t VALUES (1, 0, repeat('x', 9000))");
  const auto follower = follow();
  target("DELETE FROM t");
  source("UPDATE t SET n = 1");
  EXPECT_TRUE(converges(source, target, *follower));
}

TEST_F(Replica, ALargeTransactionIsUnseenUntilItCommitsWhateverComesBetween) {
  source("CREATE TABLE t(id int PRIMARY KEY, pad text)");
  const auto follower = follow();
  Sql other(source.url());
  const std::string many = "INSERT INTO t SELECT generate_series({0}, {0} + 59999), repeat('p', 200);";
  other("BEGIN;" + fmt::format(fmt::runtime(many), 100'000));
  source("INSERT INTO t VALUES (1)");
  EXPECT_EQ(target.await("SELECT count(*) FROM t", "1"), "1");
  other("ROLLBACK; BEGIN;" + fmt::format(fmt::runtime(many), 200'000) + "SAVEPOINT s;" +
        fmt::format(fmt::runtime(many), 300'000) + "ROLLBACK TO s; COMMIT");
  source(fmt::format(fmt::runtime(many), 400'000));
  EXPECT_EQ(target.await("SELECT count(*), max(id) FROM t", "120001|459999"), "120001|459999");
  EXPECT_THAT(follower->log(), Not(HasSubstr("again")));
}

TEST_F(Replica, TriggersThatWouldFireNameThePrivilege) {
  give_up_superuser();
  on_both("CREATE TABLE t(id int PRIMARY KEY)");
  target("CREATE TRIGGER z BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()");
  EXPECT_TRUE(failed(once(), 1, {"session_replication_role"}));
}

TEST_F(Replica, ATargetThatIsTheSourceIsRefused) {
  EXPECT_TRUE(failed(run({"sync", source.url(), source.url() + "&application_name=other"}), 2, {"the source itself"}));
}

}  // namespace
}  // namespace rowtide::test

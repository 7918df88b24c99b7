// The first copy of a PostgreSQL database, and changes to its schema.
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

class Schema : public ReplicaTest {
 protected:
  void SetUp() override {
    source("CREATE TABLE t(id int PRIMARY KEY, a text, b int NOT NULL); INSERT INTO t VALUES (1, 'x', 10)");
  }
};

constexpr const char* describe =
    "SELECT string_agg(format('%s %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum) "
    "FROM pg_attribute WHERE attrelid = '\"My Shop\".item'::regclass AND attnum > 0";

TEST_F(Schema, SchemasTypesAndKeysAreMadeWithoutSuperuser) {
  give_up_superuser();
  source(
      R"(CREATE SCHEMA "My Shop"; CREATE SCHEMA kinds; CREATE TYPE kinds.size AS ENUM ('s', 'it''s'); CREATE EXTENSION citext;
    CREATE DOMAIN kinds.price AS numeric(8, 2); CREATE TYPE kinds.offer AS (size kinds.size, prices kinds.price[]);
    CREATE TABLE "My Shop".item(shop smallint, code varchar(5), net int, gross int GENERATED ALWAYS AS (net * 2) STORED,
      offers kinds.offer[], name citext, at time(2), PRIMARY KEY (code, shop));
    INSERT INTO "My Shop".item VALUES (1, 'a', 2, DEFAULT, ARRAY[('it''s', '{1.5}')::kinds.offer], '', '10:00'))");
  EXPECT_THAT(run(command({"migrate", "--dry-run"})).out, HasSubstr(R"(CREATE DOMAIN "kinds"."price")"));
  ASSERT_TRUE(replicates());
  EXPECT_EQ(target(describe), source(describe));
  EXPECT_EQ(target("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'item_pkey'"),
            "PRIMARY KEY (code, shop)");
  source(R"(UPDATE "My Shop".item SET net = 3)");
  EXPECT_TRUE(streams());
}

TEST_F(Schema, TheStreamExplainsAddedRenamedDroppedAndWidenedColumns) {
  target("CREATE TABLE t(id int PRIMARY KEY, a text, b int NOT NULL)");
  ASSERT_TRUE(replicates());
  source(
      "INSERT INTO t VALUES (2, 'y', 20); ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME id TO key; ALTER TABLE t "
      "DROP b; "
      "INSERT INTO t VALUES (3, 'z'); ALTER TABLE t ADD d text[] DEFAULT '{it''s}', ADD e varchar(2); INSERT INTO t "
      "VALUES (4, 'w', NULL)");
  ASSERT_TRUE(streams());
  EXPECT_EQ(target("SELECT b FROM t WHERE key = 1"), "10");
  source("ALTER TABLE t ALTER e TYPE varchar(9); UPDATE t SET e = 'wider'; ALTER TABLE t ADD f int DEFAULT 7");
  EXPECT_TRUE(streams());
}

TEST_F(Schema, EnumLabelsFollowInTheirOrder) {
  source("CREATE TYPE e AS ENUM ('m'); ALTER TABLE t ADD e e");
  const auto follower = follow();
  for (const char* label : {"'z'", "'a' BEFORE 'm'"}) {
    source(fmt::format("ALTER TYPE e ADD VALUE {}", label));
    source(fmt::format("UPDATE t SET e = {:.3}", label));
    ASSERT_TRUE(converges(source, target, *follower));
  }
  EXPECT_EQ(target("SELECT enum_range(NULL::e)"), "{a,m,z}");
  EXPECT_THAT(follower->log(), Not(HasSubstr("again")));
}

class Unexplained : public Schema, public testing::WithParamInterface<const char*> {};

TEST_P(Unexplained, ChangesHaveTheTableCopiedAgain) {
  source(
      "CREATE TYPE pair AS (x int); CREATE TYPE e AS ENUM ('old'); ALTER TABLE t ADD p pair DEFAULT '(1)', ADD e e "
      "DEFAULT 'old', ADD gone int DEFAULT 5");
  ASSERT_TRUE(replicates());
  source("ALTER TABLE t DROP gone; UPDATE t SET b = 11");
  source(GetParam());
  source("UPDATE t SET id = id");
  ASSERT_TRUE(replicates());
  EXPECT_THAT(last_log, HasSubstr("loaded"));
  EXPECT_EQ(target("SELECT max(gone) FROM t"), "5");
  source("DELETE FROM t");
  EXPECT_TRUE(streams());
}

INSTANTIATE_TEST_SUITE_P(
    Schema, Unexplained,
    testing::Values(
        "ALTER TABLE t ALTER b TYPE int USING b * 2",
        "ALTER TABLE t ALTER a TYPE int USING length(a), ALTER id TYPE bigint",
        "ALTER TABLE t ADD r float8 DEFAULT random()", "ALTER TABLE t DROP a; ALTER TABLE t ADD a int",
        "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b",
        "ALTER TABLE t ADD c int; UPDATE t SET c = 1; ALTER TABLE t DROP c; ALTER TABLE t ADD c int DEFAULT 2",
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a)",
        "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL; ALTER TABLE t ADD gone int DEFAULT 5",
        "ALTER TYPE pair ADD ATTRIBUTE y text", "ALTER TYPE e RENAME VALUE 'old' TO 'new'",
        "ALTER TABLE t ADD g int GENERATED ALWAYS AS (b + 1) STORED"));

TEST_F(Schema, AParentShowsTheRowsOfTheTablesThatInheritFromIt) {
  source("CREATE TABLE child(extra int, PRIMARY KEY (id)) INHERITS (t); INSERT INTO child VALUES (1, 'c', 1, 1)");
  ASSERT_TRUE(replicates());
  for (const char* change :
       {"UPDATE ONLY t SET a = 'parent'", "ALTER TABLE t ADD c int DEFAULT 3; ALTER TABLE t RENAME a TO z",
        "ALTER TABLE t ALTER b TYPE bigint USING b + 1", "TRUNCATE ONLY t", "ALTER TABLE child NO INHERIT t"}) {
    source(change);
    ASSERT_TRUE(replicates()) << change;
  }
}

TEST_F(Schema, TheUsersTableGivesUpTheConstraintsThatTheSourceDoes) {
  target("CREATE TABLE t(id int PRIMARY KEY, a text NOT NULL, b int NOT NULL)");
  ASSERT_TRUE(replicates());
  source("ALTER TABLE t ALTER b DROP NOT NULL; UPDATE t SET b = NULL");
  ASSERT_TRUE(streams());
  EXPECT_THROW(target("UPDATE t SET a = NULL"), std::runtime_error);
  source("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, a); INSERT INTO t VALUES (1, 'second')");
  ASSERT_TRUE(replicates());
  EXPECT_EQ(target("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 't_pkey'"),
            "PRIMARY KEY (id, a)");
}

TEST_F(Schema, VacuumFullAndTruncateNeedNoCopy) {
  ASSERT_TRUE(replicates());
  source("VACUUM FULL t");
  ASSERT_TRUE(streams());
  source("TRUNCATE t; INSERT INTO t VALUES (2, '', 0)");
  EXPECT_TRUE(streams());
}

TEST_F(Schema, PartitionsComeAndGo) {
  source(
      "CREATE TABLE p(id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) "
      "TO (10); INSERT INTO p VALUES (1)");
  ASSERT_TRUE(replicates());
  source("CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20); INSERT INTO p VALUES (11)");
  ASSERT_TRUE(streams());
  for (const char* change :
       {"CREATE TABLE p3(id int PRIMARY KEY); INSERT INTO p3 VALUES (21); ALTER TABLE p ATTACH PARTITION p3 DEFAULT",
        "TRUNCATE p2", "ALTER TABLE p DETACH PARTITION p1", "DROP TABLE p3"}) {
    source(change);
    ASSERT_TRUE(replicates()) << change;
  }
}

TEST_F(Schema, ADroppedTableKeepsItsLastRowsAndARenamedOneFollows) {
  source("CREATE TABLE u(id int PRIMARY KEY)");
  ASSERT_TRUE(replicates());
  source("INSERT INTO t VALUES (2, '', 0); DROP TABLE t; ALTER TABLE u RENAME TO v; INSERT INTO v VALUES (1)");
  ASSERT_TRUE(replicates());
  EXPECT_EQ(target("SELECT count(*) FROM t"), "2");
  source("CREATE TABLE t(name text PRIMARY KEY); INSERT INTO t VALUES ('anew')");
  EXPECT_TRUE(replicates());
}

TEST_F(Schema, SyncBringsABackfillUpToDate) {
  source("CREATE TABLE twins(n int); INSERT INTO twins VALUES (1), (1), (2)");
  ASSERT_TRUE(succeeded(run(command({"backfill"}))));
  ASSERT_EQ(difference(source, target), "");
  source(
      "ALTER TABLE twins REPLICA IDENTITY FULL; DELETE FROM twins WHERE ctid = '(0,1)'; INSERT INTO twins VALUES (2); "
      "DELETE FROM t");
  EXPECT_TRUE(replicates());
}

TEST_F(Schema, AKilledCopyResumesInsideTheTableAndEndsExact) {
  source(
      "CREATE TABLE u(id int PRIMARY KEY, n int) WITH (fillfactor = 100); INSERT INTO u SELECT generate_series(1, "
      "400000), 0");
  target(
      "CREATE TABLE u(id int, n int); CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS "
      "'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END'; CREATE TRIGGER stall BEFORE INSERT ON u FOR EACH ROW "
      "WHEN (NEW.id = 300000) EXECUTE FUNCTION stall(); ALTER TABLE u ENABLE ALWAYS TRIGGER stall; SELECT "
      "pg_advisory_lock(1)");
  const auto copy = start(command({"sync"}));
  ASSERT_EQ(
      target.await(
          "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'", "1"),
      "1");
  copy->stop(SIGKILL);
  target("SELECT pg_advisory_unlock(1)");
  const std::string untouched = target("SELECT xmin FROM u WHERE id = 2");
  // Rows move from the copied part to the rest, and the other way.
  source("UPDATE u SET n = 1 WHERE id % 1000 = 1; DELETE FROM u WHERE id BETWEEN 5000 AND 9000");
  source("VACUUM u");
  source("UPDATE u SET id = -id WHERE id > 399000; UPDATE t SET b = 0");
  ASSERT_TRUE(replicates());
  EXPECT_THAT(last_log, HasSubstr("public.u: resuming"));
  EXPECT_THAT(last_log, Not(HasSubstr("public.t:")));
  EXPECT_EQ(target("SELECT xmin FROM u WHERE id = 2"), untouched);
}

TEST_F(Schema, NoCopyTrustsWhatTheTargetHas) {
  target("CREATE TABLE t(id int PRIMARY KEY, a text, b int); INSERT INTO t VALUES (1, 'x', 10)");
  EXPECT_TRUE(failed(once(), 1, {"--adopt"}));
  ASSERT_TRUE(replicates({"--no-copy"}));
  source("UPDATE t SET b = 1");
  EXPECT_TRUE(streams());
}

}  // namespace
}  // namespace rowtide::test

// Tables of unusual shapes, and targets that were made from the source's own schema.
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

using Shapes = ReplicaTest;

TEST_F(Shapes, AParentsChangesLeaveItsHeirsAlone) {
  on_both("CREATE TABLE a(id int PRIMARY KEY, v int); CREATE TABLE b(PRIMARY KEY (id)) INHERITS (a)");
  source("INSERT INTO a SELECT generate_series(1, 200), 1; INSERT INTO b TABLE ONLY a");
  ASSERT_TRUE(replicates());
  for (const char* change :
       {"UPDATE ONLY a SET v = 2", "DELETE FROM ONLY a WHERE id = 1", "ALTER TABLE a ALTER v TYPE int USING v + 1",
        "ALTER TABLE a RENAME v TO w; UPDATE ONLY b SET w = 0", "TRUNCATE ONLY a"}) {
    source(change);
    ASSERT_TRUE(replicates()) << change;
  }
}

TEST_F(Shapes, ATableWithNoColumns) {
  source("CREATE TABLE z(); ALTER TABLE z REPLICA IDENTITY FULL; INSERT INTO z SELECT FROM generate_series(1, 2)");
  ASSERT_TRUE(replicates());
  source("INSERT INTO z SELECT FROM generate_series(1, 100); DELETE FROM z WHERE ctid = '(0,1)'");
  ASSERT_TRUE(streams());
  EXPECT_EQ(target("SELECT count(*) FROM z"), "101");
  source("ALTER TABLE z ADD gone int; ALTER TABLE z DROP gone; INSERT INTO z DEFAULT VALUES");
  ASSERT_TRUE(replicates());
  EXPECT_EQ(target("SELECT count(*) FROM z"), "102");
}

TEST_F(Shapes, APartitionedTargetFollowsTheSourcesPartitions) {
  on_both(
      "CREATE TABLE p(id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) "
      "TO (10)");
  source("INSERT INTO p VALUES (1); CREATE TABLE p3(id int PRIMARY KEY); INSERT INTO p3 VALUES (21)");
  ASSERT_TRUE(replicates());
  for (const char* change :
       {"CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20); INSERT INTO p VALUES (11)",
        "ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30); INSERT INTO p VALUES (22)",
        "ALTER TABLE p DETACH PARTITION p1; INSERT INTO p1 VALUES (2)"}) {
    source(change);
    ASSERT_TRUE(replicates()) << change;
  }
  EXPECT_EQ(target("SELECT string_agg(tableoid::regclass::text, ' ' ORDER BY id) FROM p"), "p2 p3 p3");
}

TEST_F(Shapes, AGeneratedKeyIsNoIdentity) {
  source(
      "CREATE TABLE t(g int GENERATED ALWAYS AS (v * 2) STORED PRIMARY KEY, v int); INSERT INTO t(v) VALUES (1), (2)");
  EXPECT_THAT(once().log, HasSubstr("REPLICA IDENTITY FULL"));
  source("ALTER TABLE t REPLICA IDENTITY FULL");
  ASSERT_TRUE(replicates());
  source("UPDATE t SET v = 5 WHERE v = 1; DELETE FROM t WHERE v = 2");
  EXPECT_TRUE(streams());
}

class AcrossRuns : public ReplicaTest, public testing::WithParamInterface<const char*> {};

TEST_P(AcrossRuns, DroppedColumnsAndRenamedTypesBlockNothing) {
  source(
      "CREATE TYPE e AS ENUM ('x'); CREATE TABLE t(id int PRIMARY KEY, a int, b text, e e, v int, g int GENERATED "
      "ALWAYS AS "
      "(v * 2) STORED); INSERT INTO t VALUES (1, 1, 'text', 'x', 1)");
  ASSERT_TRUE(replicates());
  source("ALTER TABLE t DROP a, DROP g");
  ASSERT_TRUE(replicates());
  source(GetParam());
  EXPECT_TRUE(replicates());
  EXPECT_EQ(target("SELECT g FROM t"), "2");
}

INSTANTIATE_TEST_SUITE_P(Shapes, AcrossRuns,
                         testing::Values("ALTER TABLE t ADD a text; UPDATE t SET a = 'y'",
                                         "ALTER TABLE t RENAME b TO a", "ALTER TABLE t ALTER v TYPE text",
                                         "ALTER TYPE e RENAME TO f"));

}  // namespace
}  // namespace rowtide::test

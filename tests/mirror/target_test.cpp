// Targets that have tables, rows and rules of their own.
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

class Target : public MirrorTest {
 protected:
  std::string quarantined() {
    return target("SELECT string_agg(row_key, ' ' ORDER BY row_key) FROM rowtide.quarantine");
  }
};

TEST_F(Target, AnEmptyTableIsUsedAsItIs) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, flag INT, token TEXT, mood TEXT, price REAL); "
      "INSERT INTO t VALUES (1, 1, '0123456789abcdef0123456789abcdef', 'calm', 1.5)");
  target(
      "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t(note text DEFAULT 'own', price numeric(4, 2), mood mood, "
      "token uuid, flag boolean, id smallint GENERATED ALWAYS AS IDENTITY PRIMARY KEY)");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("TABLE t"), "own|1.50|calm|01234567-89ab-cdef-0123-456789abcdef|t|1");
}

TEST_F(Target, OtherRowsAreRefusedWithCountsAndReplacedWithAdopt) {
  app("CREATE TABLE kind(id INTEGER PRIMARY KEY, name TEXT); CREATE TABLE item(id INTEGER PRIMARY KEY, kind INT); "
      "INSERT INTO kind VALUES (1, 'user'), (2, 'group'), (3, 'log'); INSERT INTO item VALUES (1, 3)");
  target(
      "CREATE TABLE kind(id int PRIMARY KEY, name text UNIQUE); "
      "CREATE TABLE item(id int PRIMARY KEY, kind int REFERENCES kind DEFERRABLE INITIALLY DEFERRED); "
      "INSERT INTO kind VALUES (1, 'group'), (2, 'user'), (9, 'log'); INSERT INTO item VALUES (1, 9), (2, 1)");
  EXPECT_TRUE(failed(once(), 1, {"--adopt", "kind: 1 inserted, 2 updated, 1 deleted"}));
  EXPECT_EQ(target("SELECT count(*) FROM item"), "2");
  EXPECT_TRUE(mirrors({"--adopt"}));
  EXPECT_TRUE(mirrors());
}

TEST_F(Target, TwoPipelinesNeverWriteOneTable) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  const auto follower = follow();
  EXPECT_TRUE(failed(once(), 1, {"already running"}));
  EXPECT_TRUE(failed(once({"--name", "second"}), 1, {"--adopt"}));
  EXPECT_TRUE(failed(once({"--name", "second", "--adopt"}), 1, {"running pipeline"}));
}

TEST_F(Target, RefusedRowsWaitInQuarantineUntilALaterVersionLands) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, code TEXT); "
      "INSERT INTO t VALUES (1, 1, 'ok'), (2, -1, 'ok'), (3, 1, 'too long'), (4, 2.5, 'ok'), (5, 5, 'ok')");
  target("CREATE TABLE t(id int PRIMARY KEY, n int CHECK (n > 0), code varchar(3))");
  EXPECT_TRUE(failed(once(), 1, {"3 rows in quarantine"}));
  EXPECT_EQ(target("SELECT string_agg(id::text, ' ' ORDER BY id) FROM t"), "1 5");
  EXPECT_EQ(target("SELECT row_data FROM rowtide.quarantine WHERE row_key = '3'"),
            R"({"n": 1, "id": 3, "code": "too long"})");
  EXPECT_THAT(target("SELECT error_message FROM rowtide.quarantine WHERE row_key = '2'"), HasSubstr("t_n_check"));

  const auto follower = follow();
  app("UPDATE t SET n = 2 WHERE id = 2; DELETE FROM t WHERE id = 3; UPDATE t SET n = 0 WHERE id = 5");
  EXPECT_EQ(target.await("SELECT string_agg(row_key, ' ' ORDER BY row_key) FROM rowtide.quarantine", "4 5"), "4 5");
  app("UPDATE t SET n = 7");
  EXPECT_TRUE(converges(*follower));
  EXPECT_EQ(quarantined(), "");
}

TEST_F(Target, AViewPinsTheTypeOfItsColumn) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)");
  ASSERT_TRUE(mirrors());
  target("CREATE VIEW v AS SELECT n FROM t");
  app("INSERT INTO t VALUES (2, 'two'), (3, 3)");
  EXPECT_TRUE(failed(once(), 1, {"1 row in quarantine"}));
  EXPECT_EQ(target("SELECT sum(n) FROM v"), "4");
  target("DROP VIEW v");
  EXPECT_TRUE(mirrors());
}

TEST_F(Target, AnOrphanIsQuarantinedAndItsFamilyLands) {
  app("CREATE TABLE a_child(id INTEGER PRIMARY KEY, parent INT); CREATE TABLE parent(id INTEGER PRIMARY KEY); "
      "INSERT INTO parent VALUES (1); INSERT INTO a_child VALUES (1, 1), (2, 7), (3, 1)");
  target(
      "CREATE TABLE parent(id int PRIMARY KEY); CREATE TABLE a_child(id int PRIMARY KEY, parent int REFERENCES "
      "parent)");
  EXPECT_EQ(once().status, 1);
  EXPECT_EQ(quarantined(), "2");
  app("INSERT INTO parent VALUES (7)");
  EXPECT_TRUE(mirrors());
}

TEST_F(Target, ADroppedOrEmptiedTableIsLoadedAgain) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
  ASSERT_TRUE(mirrors());
  target("TRUNCATE t");
  ASSERT_TRUE(mirrors());
  const auto follower = follow();
  target("DROP TABLE t");
  EXPECT_TRUE(converges(*follower));
}

TEST_F(Target, ASwappedDatabaseIsNoticed) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
  ASSERT_TRUE(mirrors());
  target("CREATE TABLE old_position AS TABLE rowtide.pipelines");
  app("INSERT INTO t VALUES (2)");
  ASSERT_TRUE(mirrors());
  // As after a restore from a backup.
  target("DELETE FROM t WHERE id = 2; UPDATE rowtide.pipelines SET position = (SELECT position FROM old_position)");
  ASSERT_TRUE(mirrors());
  target("DROP SCHEMA rowtide CASCADE; DROP TABLE t");
  EXPECT_TRUE(mirrors());
}

}  // namespace
}  // namespace rowtide::test

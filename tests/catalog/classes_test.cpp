// Each class by itself, and the audit that stands behind them.
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

const std::string append_only = "class: append_only, cursor: {column: id, kind: integer}";
const std::string by_time = "class: mutable, cursor: {column: at, kind: timestamp}";
const std::string open_row = "class: open_row, state: {column: state, terminal: [done]}, cursor: ";

/// Row 1 is old and finished. No class should look at it again, so a change to it shows a class that reads too much.
class Classes : public MirrorTest {
 protected:
  Classes() {
    app("CREATE TABLE t(id INTEGER PRIMARY KEY, state TEXT, at DATETIME, cost INT); INSERT INTO t VALUES "
        "(1, 'done', '2020-01-01 00:00:00', 0), (2, 'done', '2020-06-01 12:00:00', 0)");
  }

  void copy_as(const std::string& entry, const std::string& more = "") {
    configure("sync: {audit: off}\ntables:\n  t: {" + entry + "}\n" + more);
    ASSERT_TRUE(succeeded(once()));
  }

  std::string costs_after(const std::string& sql) {
    app(sql + "; UPDATE t SET cost = 99 WHERE id = 1");
    EXPECT_TRUE(succeeded(once()));
    return target("SELECT string_agg(id || '=' || cost, ' ' ORDER BY id) FROM t");
  }
};

TEST_F(Classes, AppendOnlyReadsNewRows) {
  copy_as(append_only);
  EXPECT_EQ(costs_after("INSERT INTO t(id, cost) VALUES (3, 3), (9, 9)"), "1=0 2=0 3=3 9=9");
}

TEST_F(Classes, AppendOnlyByTimeLooksBackByTheOverlap) {
  app("DROP TABLE t; CREATE TABLE t(id INT PRIMARY KEY, at DATETIME, cost INT) WITHOUT ROWID;"
      "INSERT INTO t VALUES (1, '2020-01-01', 0), (9, '2020-06-01 12:00:00', 0)");
  copy_as("class: append_only, cursor: {column: at, kind: timestamp}");
  EXPECT_EQ(
      costs_after("INSERT INTO t VALUES (2, '2020-06-01 12:00:00', 2), (3, '2020-06-01 11:59:40', 3), (4, NULL, 4)"),
      "1=0 2=2 3=3 4=4 9=0");
}

TEST_F(Classes, MutableComparesInstantsOfAnySpelling) {
  app("INSERT INTO t(id, at, cost) VALUES (3, '2020-02-01', 0), (4, '2020-02-01', 0), (5, '2020-02-01', 0), "
      "(6, '2020-02-01', 0), (7, '2020-02-01', 0)");
  copy_as(by_time);
  EXPECT_EQ(costs_after("UPDATE t SET cost = id, at = CASE id WHEN 3 THEN '2020-06-01 01:00:01.5-11:00' "
                        "WHEN 4 THEN '2020-06-01 08:00:02.1 -0400 -04 m=+3.5' WHEN 5 THEN '2020-06-01T11:59:45Z' END "
                        "WHERE id BETWEEN 3 AND 6"),
            "1=0 2=0 3=3 4=4 5=5 6=6 7=0");
}

TEST_F(Classes, ARowDatedInTheFutureHidesNothing) {
  app("INSERT INTO t VALUES (3, 'done', '2999-01-01', 0)");
  copy_as(by_time);
  EXPECT_EQ(costs_after("UPDATE t SET cost = 2, at = '2020-06-02' WHERE id = 2"), "1=0 2=2 3=0");
}

TEST_F(Classes, OpenRowsAreReadUntilTheyAreSeenFinished) {
  app("INSERT INTO t(id, state, cost) VALUES (3, 'running', 0), (4, NULL, 0), (5, 'unheard of', 0), (6, 'done', 0)");
  copy_as(open_row + "{column: at, kind: timestamp}");
  EXPECT_EQ(costs_after("UPDATE t SET cost = 1 WHERE id IN (3, 4); DELETE FROM t WHERE id = 5"), "1=0 2=0 3=1 4=1 6=0");
  EXPECT_EQ(costs_after("UPDATE t SET cost = 2, state = 'done' WHERE id IN (3, 4)"), "1=0 2=0 3=2 4=2 6=0");
  EXPECT_EQ(costs_after("UPDATE t SET cost = 3 WHERE id = 3; UPDATE t SET cost = 3, state = 'again' WHERE id = 4"),
            "1=0 2=0 3=2 4=3 6=0");
}

TEST_F(Classes, AnOpenRowThatAFilterHeldBackArrives) {
  app("CREATE INDEX by_state ON t(state); INSERT INTO t(id, state, cost) VALUES (3, 'running', 0), (4, 'done', 4)");
  copy_as(open_row + "{column: id, kind: integer}, filters: [{column: state, op: eq, value: done}]");
  EXPECT_EQ(target("SELECT count(*) FROM t"), "3");
  EXPECT_EQ(costs_after("UPDATE t SET state = 'done', cost = 3 WHERE id = 3"), "1=0 2=0 3=3 4=4");
}

TEST_F(Classes, ChildrenFollowAParentThatIsNotCopied) {
  app("CREATE TABLE p(id TEXT PRIMARY KEY, at DATETIME); CREATE INDEX by_parent ON t(state);"
      "INSERT INTO p VALUES ('done', '2020-01-01'), ('b', '2020-02-01'), ('c', '2020-03-01');"
      "UPDATE t SET state = 'b' WHERE id = 2; INSERT INTO t(id, state, cost) VALUES (3, 'c', 0)");
  copy_as("class: follow_parent, parent: {table: p, local: state, remote: id}",
          "  p: {enabled: false, " + by_time + "}");
  EXPECT_EQ(costs_after("UPDATE t SET cost = 2 WHERE id = 2; UPDATE p SET at = '2020-04-01' WHERE id = 'b';"
                        "INSERT INTO t(id, state, cost) VALUES (4, 'orphan', 4)"),
            "1=0 2=2 3=0 4=4");
}

TEST_F(Classes, SnapshotFindsAnything) {
  copy_as("class: snapshot");
  EXPECT_EQ(costs_after("DELETE FROM t WHERE id = 2; INSERT INTO t(id, cost) VALUES (-1, 5)"), "-1=5 1=99");
}

using Audit = Classes;

TEST_F(Audit, CountsWhatTheClassMissedAndNamesTheTable) {
  configure("tables: {t: {" + append_only + "}}");
  app("INSERT INTO t(id) VALUES (3), (4)");
  ASSERT_TRUE(mirrors());
  app("UPDATE t SET cost = 1 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t(id) VALUES (5)");
  const Outcome outcome = once({"--json"});
  EXPECT_TRUE(failed(outcome, 0, {"t: the audit found and delivered 2 changes that the class append_only missed"}));
  EXPECT_THAT(outcome.out, HasSubstr(R"("inserted":1,"updated":1,"deleted":1,"quarantined":0,"audit_finds":2)"));
  EXPECT_EQ(difference(app, target), "");
}

TEST_F(Audit, BlamesNoClassThatKeptItsPromise) {
  configure("tables: {t: {deletes: keep, " + by_time + "}}");
  ASSERT_TRUE(mirrors());
  app("DELETE FROM t WHERE id = 1; UPDATE t SET at = '2021-01-01'; INSERT INTO t(id) VALUES (3)");
  const Outcome outcome = once();
  EXPECT_THAT(outcome.out, HasSubstr("1 row inserted, 1 updated, 0 deleted in"));
  EXPECT_THAT(outcome.log, Not(HasSubstr("audit")));
}

TEST_F(Audit, RunsWhileFollowingThoughNothingMoreIsWritten) {
  configure("sync: {audit: 300ms}\ntables: {t: {" + append_only + "}}");
  const auto follower = follow();
  app("UPDATE t SET cost = 1 WHERE id = 1");
  EXPECT_TRUE(converges(*follower));
  EXPECT_TRUE(follower->logs("the audit found and delivered 1 change "));
}

}  // namespace
}  // namespace rowtide::test

// Moving an application from SQLite.
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

class CutoverFromSqlite : public MirrorTest {
 protected:
  /// What a cutover that succeeds prints.
  std::string cut_over() {
    const Outcome outcome = run(command({"cutover"}));
    EXPECT_TRUE(succeeded(outcome));
    return outcome.out;
  }

  /// Empty if the target takes the statement.
  std::string refusal(const std::string& sql) {
    try {
      target(sql);
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  }

  std::string indexes() {
    return target(
        "SELECT string_agg(indexname, ' ' ORDER BY indexname) FROM pg_indexes "
        "WHERE schemaname = 'public' AND indexname !~ 'pkey'");
  }
};

TEST_F(CutoverFromSqlite, NewKeysFollowTheHighestEverUsed) {
  app("CREATE TABLE counted(id INTEGER PRIMARY KEY AUTOINCREMENT); CREATE TABLE empty(id INTEGER PRIMARY KEY); "
      "CREATE TABLE keyless(v TEXT); CREATE TABLE own(id INTEGER PRIMARY KEY); INSERT INTO own VALUES (7); "
      "INSERT INTO counted VALUES (1), (50); DELETE FROM counted WHERE id = 50; INSERT INTO keyless VALUES ('a')");
  target("CREATE TABLE own(id serial PRIMARY KEY)");
  EXPECT_THAT(cut_over(), Not(HasSubstr("not carried over")));
  EXPECT_EQ(target("INSERT INTO counted DEFAULT VALUES RETURNING id"), "51");
  EXPECT_EQ(target("INSERT INTO empty DEFAULT VALUES RETURNING id"), "1");
  EXPECT_EQ(target("INSERT INTO keyless DEFAULT VALUES RETURNING _rowid"), "2");
  EXPECT_EQ(target("INSERT INTO own DEFAULT VALUES RETURNING id"), "8");
}

TEST_F(CutoverFromSqlite, DefaultsTakeTheTypeOfTheCopy) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, flag BOOL NOT NULL DEFAULT 0, n INT DEFAULT (-3), s TEXT DEFAULT "
      "'it''s', "
      "b BLOB DEFAULT x'00ff', wide INT DEFAULT 5, xmin REAL DEFAULT 1e-2, at DATETIME DEFAULT CURRENT_TIMESTAMP, "
      "day TEXT DEFAULT (date('now')), odd INT DEFAULT (random())); INSERT INTO t(wide) VALUES ('many')");
  EXPECT_THAT(cut_over(), HasSubstr("not carried over: t: the default of odd"));
  EXPECT_THAT(target("INSERT INTO t DEFAULT VALUES RETURNING *"), HasSubstr("2|f|-3|it's|\\x00ff|5|0.01|"));
  EXPECT_EQ(target("SELECT count(*) FROM t WHERE at > now() - interval '1 hour' AND length(day) = 10"), "2");
  EXPECT_THAT(refusal("INSERT INTO t(flag) VALUES (NULL)"), HasSubstr("not-null"));
}

TEST_F(CutoverFromSqlite, UniqueIndexesRefuseWhatTheyDid) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, mail TEXT COLLATE NOCASE UNIQUE, seat INT, live BOOL, gone TEXT); "
      "CREATE UNIQUE INDEX t_pkey ON t(seat) WHERE LIVE = 1 AND gone IS NULL; CREATE INDEX folded ON t(lower(gone)); "
      "INSERT INTO t VALUES (1, 'Ann', 1, 1, NULL), (2, 'Bo', 1, 0, NULL)");
  EXPECT_THAT(cut_over(), HasSubstr("the index folded: it is on an expression"));
  EXPECT_THAT(refusal("INSERT INTO t(mail) VALUES ('aNN')"), HasSubstr("duplicate"));
  EXPECT_THAT(refusal("INSERT INTO t(seat, live) VALUES (1, true)"), HasSubstr("duplicate"));
  EXPECT_EQ(refusal("INSERT INTO t(seat, live, gone) VALUES (1, true, 'x'), (1, false, NULL)"), "");
}

TEST_F(CutoverFromSqlite, ForeignKeysKeepTheirActionsAndOrphansAreListed) {
  app("CREATE TABLE Parent(Id INTEGER PRIMARY KEY); INSERT INTO Parent VALUES (1), (2); "
      "CREATE TABLE child(a INT REFERENCES parent ON DELETE CASCADE, "
      "b INT REFERENCES PARENT(ID) DEFERRABLE INITIALLY DEFERRED, c INT REFERENCES nowhere); "
      "INSERT INTO child VALUES (1, NULL, NULL), (2, 9, NULL)");
  const std::string printed = cut_over();
  EXPECT_THAT(printed, HasSubstr("(b) to Parent: 1 orphan"));
  EXPECT_THAT(printed, HasSubstr("(c) to nowhere"));
  EXPECT_THAT(refusal("INSERT INTO child(b) VALUES (8)"), HasSubstr("foreign key"));
  EXPECT_EQ(refusal(R"(INSERT INTO child(b) VALUES (8); INSERT INTO "Parent" VALUES (8))"), "");
  EXPECT_EQ(target(R"(DELETE FROM "Parent" WHERE "Id" = 1; SELECT count(a) FROM child)"), "1");
}

TEST_F(CutoverFromSqlite, WhatCannotBeCarriedOverIsListed) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, secret TEXT NOT NULL, n INT CHECK (n > 0)); CREATE INDEX i ON t(secret); "
      "CREATE VIEW v AS SELECT 1; CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END");
  configure("tables: {t: {exclude_columns: [secret]}}");
  const std::string printed = cut_over();
  for (const char* item : {"the view v", "the trigger g", "CHECK", "the index i"})
    EXPECT_THAT(printed, HasSubstr(item));
}

TEST_F(CutoverFromSqlite, PlainIndexesComeEarlyAndADryRunChangesNothing) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, a INT, b INT UNIQUE); CREATE INDEX by_a ON t(a DESC)");
  ASSERT_TRUE(succeeded(run(command({"migrate", "--indexes"}))));
  const Outcome planned = run(command({"cutover", "--dry-run"}));
  EXPECT_THAT(planned.out, HasSubstr("CREATE UNIQUE INDEX"));
  EXPECT_EQ(indexes(), "by_a");
  EXPECT_TRUE(mirrors());
  EXPECT_THAT(cut_over(), HasSubstr(planned.out));
  EXPECT_EQ(indexes(), "by_a t_b_key");
}

TEST_F(CutoverFromSqlite, NothingOverwritesTheTargetAfterwards) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'old')");
  cut_over();
  target("UPDATE t SET v = 'new'");
  app("UPDATE t SET v = 'stray'");
  EXPECT_TRUE(failed(once(), 1, {"cut over"}));
  EXPECT_TRUE(failed(once({"--adopt"}), 1, {"cut over"}));
  EXPECT_EQ(cut_over(), "");
  EXPECT_EQ(target("SELECT v FROM t"), "new");
  target("DELETE FROM rowtide.pipelines");
  EXPECT_TRUE(mirrors({"--adopt"}));
}

TEST_F(CutoverFromSqlite, ACopyThatDiffersIsRefused) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT UNIQUE); INSERT INTO t VALUES (1, 'a')");
  ASSERT_TRUE(mirrors());
  target("UPDATE t SET v = 'b'");
  EXPECT_TRUE(failed(run(command({"cutover"})), 1, {"differs"}));
  EXPECT_EQ(indexes(), "");
}

TEST_F(CutoverFromSqlite, AWriteDuringTheWorkUndoesItAndARerunSucceeds) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT UNIQUE)");
  ASSERT_TRUE(mirrors());
  Sql reader(target.url());
  reader("BEGIN; TABLE t");
  const auto process = start(command({"cutover"}));
  ASSERT_EQ(target.await("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted", "1"), "1");
  app("INSERT INTO t VALUES (4, 'late')");
  reader("COMMIT");
  EXPECT_TRUE(failed(process->wait(), 1, {"still changing"}));
  EXPECT_EQ(indexes(), "");
  cut_over();
  EXPECT_EQ(target("INSERT INTO t DEFAULT VALUES RETURNING id"), "5");
}

}  // namespace
}  // namespace rowtide::test

// SQLite's changes as events, in a file and on stdout.
#include <set>

#include "events/lines.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;

class SqliteEvents : public EventFileTest {
 protected:
  SqliteEvents() { app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"); }

  void add_rows(int count) { app(with_numbers(count) + " INSERT INTO t(id, n) SELECT i + 3, i FROM n"); }

  /// Puts another file in the source's place: a copy of it, changed by `sql`.
  void replace_source(const std::string& sql) {
    app("VACUUM INTO '" + (directory / "other.db").string() + "'");
    app.close();
    Sqlite(directory / "other.db")(sql);
    fs::rename(directory / "other.db", app.path());
  }

  /// Streams to `head`, which leaves after `count` lines.
  Outcome into_head(const std::string& arguments, int count) {
    const std::string script =
        R"(set -o pipefail; "$0" sync app.db )" + arguments + " | head -" + std::to_string(count);
    return Process({"/bin/bash", "-c", script, get_build_directory() / "rowtide"}, directory.path()).wait();
  }
};

TEST_F(SqliteEvents, AreTheFirstCopyAndThenEachPassAsATransaction) {
  EXPECT_EQ(outline(added()), "insert 1*, insert 2*, insert 3*");
  EXPECT_EQ(outline(added()), "");
  app("UPDATE t SET n = 7 WHERE id = 1; DELETE FROM t WHERE id = 2");
  app("CREATE TABLE u(name TEXT PRIMARY KEY); INSERT INTO u VALUES ('a')");
  Lines pass = added();
  ASSERT_EQ(outline(pass), R"(update 1, delete 2, insert "a")");
  EXPECT_EQ(pass[2]["sequence_number"], 2);
  EXPECT_EQ(pass[0].erase("event_id") + pass[0].erase("occurred_at"), 2U);
  EXPECT_EQ(pass[0], Json::parse(R"({"operation": "update", "schema": "main", "table": "t", "primary_key": {"id": 1},
    "old_values": {"id": 1}, "new_values": {"id": 1, "n": 7}, "transaction_id": 2, "commit_lsn": null,
    "source_position": null, "sequence_number": 0, "metadata": {"source": "sqlite"}})"));
}

TEST_F(SqliteEvents, HaveValuesOfTheirColumnsTypes) {
  app(R"(CREATE TABLE v(b BOOL, at DATETIME, j JSON, d DECIMAL, x BLOB, s TEXT, r REAL);
         INSERT INTO v VALUES ('t', '2025-03-01 12:00:00+02:00', '[1,' || char(10) || '2]', 1.5, x'ff00',
                               CAST(x'61ff' AS TEXT), 9e999))");
  EXPECT_EQ(added({"--tables", "v"}).at(0)["new_values"], Json::parse(R"({"b": true, "at": "2025-03-01T10:00:00Z",
    "j": [1, 2], "d": "1.5", "x": "/wA=", "s": "a\\xff", "r": "Infinity", "_rowid": 1})"));
}

TEST_F(SqliteEvents, ComeAsOneEnvelopeAPass) {
  added({"--format", "transaction"});
  app("DELETE FROM t WHERE id < 3");
  const Lines envelopes = added({"--format", "transaction"});
  ASSERT_EQ(envelopes.size(), 1U);
  EXPECT_EQ(outline(envelopes[0]["events"]), "delete 1, delete 2");
  EXPECT_EQ(envelopes[0]["metadata"]["source"], "sqlite");
}

TEST_F(SqliteEvents, StayPlainWhenATypeWidensOrAFilterChanges) {
  added();
  app("UPDATE t SET n = 'word' WHERE id = 2");
  EXPECT_EQ(outline(added()), "update 2");
  configure("tables: {t: {filters: [{column: id, op: gt, value: 1}]}}");
  EXPECT_EQ(outline(added()), "delete 1");
  configure("");
  EXPECT_EQ(outline(added()), "insert 1");
}

TEST_F(SqliteEvents, StartOverWithATruncateWhenTheKeyChanges) {
  app("CREATE TABLE u(name TEXT PRIMARY KEY); INSERT INTO u VALUES ('a')");
  added();
  app("INSERT INTO u VALUES (NULL)");
  EXPECT_EQ(outline(added()), "truncate, insert 1, insert 2");
}

TEST_F(SqliteEvents, AreNotRepeatedByALoadThatMeetsAnOddValue) {
  app("ALTER TABLE t ADD body TEXT");
  add_rows(3000);
  app("UPDATE t SET body = printf('%.3000c', 'x'); UPDATE t SET n = 'word' WHERE id = 2900");
  std::set<Json> keys;
  const Lines copy = added();
  for (const Json& event : copy) keys.insert(event["primary_key"]);
  EXPECT_EQ(copy.size(), 3003U);
  EXPECT_EQ(keys.size(), 3003U);
  EXPECT_EQ(copy.at(2899)["new_values"]["n"], "word");
}

TEST_F(SqliteEvents, FollowAReplacedFileUnlessMostRowsWouldBeLost) {
  added();
  replace_source("DELETE FROM t WHERE id = 3");
  EXPECT_EQ(outline(added()), "delete 3");
  replace_source("UPDATE t SET n = 0");
  EXPECT_TRUE(failed(once(), 1, {"2 of the 2 rows", "--accept-reset"}));
  EXPECT_EQ(outline(added({"--accept-reset"})), "update 1, update 2");
}

TEST_F(SqliteEvents, NeedRecopyAfterALostLedger) {
  added();
  fs::remove(state("ledger.db"));
  app("DELETE FROM t WHERE id > 1");
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_TRUE(failed(once(), 1, {"ledger", "--recopy"}));
  EXPECT_EQ(outline(added({"--recopy"})), "truncate*, insert 1*");
  EXPECT_EQ(outline(added({"--recopy"})), "");
}

TEST_F(SqliteEvents, KeepALedgerThatGivesAnError) {
  added();
  app("DELETE FROM t WHERE id > 1");
  Sqlite(state("ledger.db"))("ALTER TABLE pages RENAME TO hidden");
  EXPECT_TRUE(failed(once(), 1, {"no such table", "--recopy"}));
  Sqlite(state("ledger.db"))("ALTER TABLE hidden RENAME TO pages");
  EXPECT_EQ(outline(added()), "delete 2, delete 3");
  write_file(state("ledger.db"), std::string(8192, 'x'));
  EXPECT_EQ(outline(added({"--recopy"})), "truncate*, insert 1*");
}

TEST_F(SqliteEvents, NeedRecopyAfterALostOrDamagedCheckpoint) {
  app("DELETE FROM t WHERE id > 1");
  const Json first_id = added().at(0)["event_id"];
  write_file(state("checkpoint"), "not what was written");
  EXPECT_TRUE(failed(once(), 1, {"damaged", "--recopy"}));
  fs::remove_all(directory / "state");
  EXPECT_TRUE(failed(once(), 1, {"no record", "--recopy"}));
  const Lines again = added({"--recopy"});
  EXPECT_EQ(outline(again), "truncate*, insert 1*");
  for (const Json& event : again) EXPECT_NE(event["event_id"], first_id);
}

TEST_F(SqliteEvents, RemoveNothingFromAnArchive) {
  configure("defaults: {deletes: keep}");
  added();
  app("DELETE FROM t WHERE id > 1");
  EXPECT_EQ(outline(added()), "");
  fs::remove(state("ledger.db"));
  EXPECT_EQ(outline(added({"--recopy"})), "insert 1*");
}

TEST_F(SqliteEvents, LeaveMarkingToTheConsumer) {
  configure("tables: {t: {deletes: mark, filters: [{column: n, op: gt, value: 1}]}}");
  EXPECT_EQ(outline(added()), "insert 2*, insert 3*");
  app("UPDATE t SET n = 3 - n WHERE id < 3");
  EXPECT_EQ(outline(added()), "insert 1, delete 2");
  app("UPDATE t SET n = 2 WHERE id = 2");
  EXPECT_EQ(outline(added()), "insert 2");
}

TEST_F(SqliteEvents, GoOnInANewFileAfterARotation) {
  const auto follower = follow();
  EXPECT_TRUE(failed(once({"--name", "second"}), 1, {"another rowtide is writing"}));
  fs::rename(file, directory / "old.jsonl");
  app("DELETE FROM t WHERE id = 1");
  ASSERT_TRUE(wait_until([&] { return fs::exists(file) && fs::file_size(file) != 0; }));
  EXPECT_TRUE(failed(follower->stop(), 0, {"rotated"}));
  EXPECT_EQ(outline(events()), "delete 1");
  fs::remove(file);
  app("DELETE FROM t WHERE id = 2");
  EXPECT_EQ(outline(added()), "delete 2");
}

TEST_F(SqliteEvents, HaveNothingToMigrate) { EXPECT_TRUE(failed(run(command({"migrate"})), 2, {"no tables"})); }

TEST_F(SqliteEvents, StartAfreshOnStdoutWithoutAName) {
  const auto follower = start({"sync", app.path(), "--state-dir", "kept"});
  ASSERT_TRUE(follower->logs("following"));
  const Outcome beside = run({"sync", "--once", app.path(), "--state-dir", "kept"});
  EXPECT_TRUE(failed(beside, 0, {"3 rows inserted"}));
  EXPECT_EQ(outline(parse_lines(beside.out)), "insert 1*, insert 2*, insert 3*");
  app("DELETE FROM t WHERE id = 1");
  EXPECT_TRUE(wait_until([&] { return follower->out().contains("delete"); }));
  EXPECT_TRUE(succeeded(follower->stop()));
  EXPECT_TRUE(fs::is_empty(directory / "kept"));
}

TEST_F(SqliteEvents, EndQuietlyWhenTheReaderLeaves) {
  const Outcome outcome = into_head("", 1);
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.log, Not(HasSubstr("error")));
  EXPECT_EQ(outline(parse_lines(outcome.out)), "insert 1*");
}

TEST_F(SqliteEvents, AreSentAgainUnchangedOnNamedStdout) {
  add_rows(3000);
  const Outcome cut_short = into_head("--name feed", 10);
  ASSERT_TRUE(failed(cut_short, 1, {"the reader has closed stdout"}));
  ASSERT_EQ(parse_lines(cut_short.out).size(), 10U);
  app("UPDATE t SET n = 0 WHERE id = 1");
  const Words again{"sync", "--once", "app.db", "--name", "feed"};
  const Outcome rest = run(again);
  EXPECT_TRUE(rest.out.starts_with(cut_short.out));
  const Lines lines = parse_lines(rest.out);
  ASSERT_EQ(lines.size(), 3004U);
  EXPECT_EQ(outline({lines.back()}), "update 1");
  EXPECT_EQ(run(again).out, "");
}

}  // namespace
}  // namespace rowtide::test

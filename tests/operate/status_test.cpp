#include "operate/monitoring.hpp"
#include "support/mirror.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

using testing::ContainsRegex;

template <typename Pipeline>
class StatusOf : public Pipeline {
 protected:
  Json status() { return result_of(this->run(this->command({"status", "--json"}))); }
  Json table(std::size_t index = 0) { return status()["tables"].at(index); }
  bool is_caught_up() {
    return wait_until([&] { return status()["lag_seconds"] == 0; });
  }
};

using SqliteStatus = StatusOf<MirrorTest>;
using PostgresStatus = StatusOf<ReplicaTest>;

TEST_F(SqliteStatus, BeforeAnyRunEveryTableWaitsAndNothingIsMade) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  EXPECT_THAT(run(command({"status"})).out, HasSubstr("has not run"));
  EXPECT_EQ(table(), Json::parse(R"({"table": "t", "class": "snapshot", "phase": "waiting", "rows": null,
      "rows_estimated": false, "lag_seconds": null, "last_change": null, "quarantined": 0})"));
  EXPECT_EQ(target("SELECT to_regnamespace('rowtide')"), "");
  EXPECT_FALSE(std::filesystem::exists(directory / "state"));
}

TEST_F(SqliteStatus, AStoppedPipelineShowsClassRowsLastChangeAndQuarantine) {
  configure("tables: {b: {class: append_only, cursor: {column: id, kind: integer}}, c: {enabled: false}}");
  app("CREATE TABLE a(id INTEGER PRIMARY KEY); CREATE TABLE b(id INTEGER PRIMARY KEY); CREATE TABLE c(n); "
      "INSERT INTO a VALUES (1), (2), (-3)");
  target("CREATE TABLE a(id int PRIMARY KEY CHECK (id > 0))");
  ASSERT_EQ(once().status, 1);
  const Json found = status();
  EXPECT_EQ(found["running"], false);
  EXPECT_TRUE(found["lag_seconds"].is_null());
  EXPECT_TRUE(found["last_commit"].is_string());
  EXPECT_EQ(found["tables"].size(), 2U);
  EXPECT_EQ(table(1)["class"], "append_only");
  EXPECT_TRUE(table(1)["last_change"].is_null());
  EXPECT_THAT(run(command({"status"})).out, ContainsRegex("\na +snapshot +current +2 +- +[0-9.]+ s ago +1\n"));
  target("DROP TABLE b");
  EXPECT_EQ(table(1)["phase"], "waiting");
}

TEST_F(SqliteStatus, ARunningPipelineNotesChangesAndWritesNothingWhileIdle) {
  app("CREATE TABLE a(id INTEGER PRIMARY KEY AUTOINCREMENT); CREATE TABLE b(n); "
      "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)");
  ASSERT_TRUE(mirrors());
  const Json before = status()["tables"];
  const auto follower = follow();
  app("INSERT INTO a VALUES (2); ALTER TABLE b ADD m");
  ASSERT_TRUE(wait_until([&] { return table()["last_change"] > before[0]["last_change"]; }));
  ASSERT_TRUE(is_caught_up());
  EXPECT_EQ(status()["running"], true);
  EXPECT_EQ(table()["rows"], 2);
  EXPECT_GE(table(1)["last_change"], before[1]["last_change"]);

  const std::string versions = "SELECT xmin FROM rowtide.tables UNION ALL SELECT xmin FROM rowtide.pipelines";
  const std::string beacon =
      "SELECT sum(objid::bigint) FROM pg_locks WHERE objsubid = 2 AND database = "
      "(SELECT oid FROM pg_database WHERE datname = current_database())";
  const std::string idle = target(versions);
  for (int checks = 0; checks < 2; ++checks) {
    const std::string last = target(beacon);
    ASSERT_TRUE(wait_until([&] { return target(beacon) != last; }));
  }
  EXPECT_EQ(target(versions), idle);
}

TEST_F(SqliteStatus, TheLagGrowsWhileALockHoldsThePipelineUp) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  const auto follower = follow();
  ASSERT_TRUE(is_caught_up());
  target("BEGIN; LOCK t");
  app("INSERT INTO t VALUES (1)");
  EXPECT_TRUE(wait_until([&] { return status()["lag_seconds"] > 5; }));
  EXPECT_TRUE(table()["rows"].is_null());
  target("COMMIT");
  EXPECT_TRUE(is_caught_up());
}

TEST_F(SqliteStatus, ALargeTableIsEstimatedAndAnInstanceCountsItsOwnRows) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY); " + with_numbers(150'000) + " INSERT INTO t SELECT i FROM n");
  ASSERT_TRUE(succeeded(once({"--instance", "large"})));
  const Json large = result_of(run(command({"status", "--json", "--instance", "large"})))["tables"][0];
  EXPECT_EQ(large["rows_estimated"], true);
  EXPECT_NEAR(large["rows"].get<double>(), 150'000, 30'000);
  app("DELETE FROM t WHERE id > 3");
  configure("source: {instance: small}");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(table()["rows"], 3);
}

TEST_F(SqliteStatus, WatchRepeatsUntilASignalAndRedrawsOnlyATerminal) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  const auto watcher = start(command({"status", "--watch", "--json"}));
  Process terminal(on_terminal(command({"status", "--watch"})), directory.path());
  ASSERT_TRUE(wait_until([&] { return watcher->out().contains("waiting"); }));
  ASSERT_TRUE(mirrors());
  ASSERT_TRUE(wait_until([&] { return watcher->out().contains("current"); }));
  const Outcome outcome = watcher->stop(SIGINT);
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_GE(json_lines(outcome.out).size(), 2U);
  EXPECT_TRUE(wait_until([&] { return terminal.out().contains("current"); }));
  EXPECT_THAT(terminal.stop().out, HasSubstr("\x1b[2Jsource"));
}

TEST_F(SqliteStatus, AnEventTargetIsReadFromTheStateFolder) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
  const auto events = [&] { return result_of(run({"status", "--json", app.path(), "out.jsonl"})); };
  EXPECT_EQ(events()["tables"][0]["phase"], "waiting");
  const auto follower = start({"sync", app.path(), "out.jsonl"});
  ASSERT_TRUE(follower->logs("following"));
  EXPECT_EQ(events()["running"], true);
  EXPECT_TRUE(failed(run({"sync", app.path(), "out.jsonl"}), 1, {"already running"}));
  ASSERT_TRUE(succeeded(follower->stop()));
  EXPECT_EQ(events()["running"], false);
  EXPECT_EQ(events()["tables"][0]["phase"], "current");
  EXPECT_TRUE(events()["last_commit"].is_string());
  EXPECT_TRUE(failed(run({"status", app.path()}), 2, {"--name"}));
}

TEST_F(PostgresStatus, TheSlotHoldsWalWhileThePipelineIsStopped) {
  source("CREATE SCHEMA s; CREATE TABLE s.t(id int PRIMARY KEY)");
  EXPECT_TRUE(status()["slot"].is_null());
  const auto follower = follow();
  source("INSERT INTO s.t VALUES (0)");
  ASSERT_TRUE(wait_until([&] { return table()["last_change"].is_string(); }));
  EXPECT_EQ(table()["table"], "s.t");
  EXPECT_EQ(table()["rows"], 1);
  EXPECT_TRUE(status()["lag_seconds"].is_number());
  EXPECT_EQ(status()["slot"]["active"], true);
  ASSERT_TRUE(succeeded(follower->stop()));
  source("INSERT INTO s.t SELECT generate_series(1, 30000)");
  EXPECT_TRUE(wait_until([&] { return status()["running"] == false; }));
  EXPECT_GT(status()["slot"]["retained_wal_bytes"], 1'000'000);
  EXPECT_THAT(run(command({"status"})).out, HasSubstr("MB of WAL"));
}

TEST_F(PostgresStatus, AnEventTargetHasItsSlotToo) {
  source("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  ASSERT_TRUE(succeeded(run({"sync", "--once", source.url(), "out.jsonl"})));
  const Json found = result_of(run({"status", "--json", source.url(), "out.jsonl"}));
  EXPECT_EQ(found["slot"]["name"],
            source("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"));
  EXPECT_EQ(found["tables"][0]["phase"], "current");
}

}  // namespace
}  // namespace rowtide::test

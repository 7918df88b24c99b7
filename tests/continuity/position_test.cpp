// Restored servers, lost state and resumed snapshots.
#include "continuity/two_targets.hpp"
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

/// The parameter is what the restored source writes before the next run.
class RestoredSource : public ProgramTest, public testing::WithParamInterface<const char*> {};

TEST_P(RestoredSource, IsRefusedUntilRecopy) {
  Server server(Words{});
  Postgres source(server);
  Postgres target;
  const std::string data = server.get_directory() / "data";
  const auto run_shell_while_down = [&](const std::string& script) {
    server.crash();
    ASSERT_TRUE(succeeded(Process({"sh", "-c", script, data}, directory.path()).wait()));
    server.start();
  };
  const Words sync{"sync", "--once", source.url(), target.url()};
  source("CREATE TABLE t(id int PRIMARY KEY); CREATE SCHEMA rowtide; CREATE TABLE rowtide.unpublished(n int)");
  ASSERT_TRUE(succeeded(run(sync)));
  run_shell_while_down(R"(cp -a "$0" "$0.snapshot")");
  source("INSERT INTO t SELECT generate_series(1000, 2000)");
  ASSERT_TRUE(succeeded(run(sync)));
  // A crash also moves the slot back, and must not be taken for a restore.
  run_shell_while_down("true");
  ASSERT_TRUE(succeeded(run(sync)));

  run_shell_while_down(R"(rm -r "$0" && mv "$0.snapshot" "$0")");
  source(GetParam());
  EXPECT_TRUE(failed(run(sync), 1, {"the source was restored", "--recopy"}));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "1001");
  ASSERT_TRUE(succeeded(run({"sync", "--once", "--recopy", source.url(), target.url()})));
  EXPECT_EQ(source("SELECT count(*), sum(id) FROM t"), target("SELECT count(*), sum(id) FROM t"));
}

INSTANTIATE_TEST_SUITE_P(
    Position, RestoredSource,
    testing::Values("INSERT INTO t VALUES (1)",
                    "INSERT INTO t VALUES (1); COMMIT; INSERT INTO t SELECT generate_series(2, 20000)",
                    "INSERT INTO rowtide.unpublished SELECT generate_series(1, 50000)"));

constexpr const char* back_up_target =
    "CREATE SCHEMA backup; CREATE TABLE backup.t AS TABLE t; CREATE TABLE backup.pipelines AS TABLE rowtide.pipelines";
constexpr const char* restore_target =
    "DELETE FROM t; INSERT INTO t TABLE backup.t; UPDATE rowtide.pipelines SET (position, memo) = (SELECT position, "
    "memo FROM backup.pipelines)";

class RestoredSqliteTarget : public MirrorTest {};

TEST_F(RestoredSqliteTarget, IsRepairedWithAndWithoutALaterCommit) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)");
  const auto follower = follow();
  target(back_up_target);
  for (const char* later_change : {"INSERT INTO t VALUES (2, 0)", "SELECT 1"}) {
    app("UPDATE t SET n = n + 1");
    ASSERT_TRUE(converges(*follower));
    target(restore_target);
    app(later_change);
    EXPECT_TRUE(converges(*follower));
  }
}

class StoredPosition : public TwoTargetsTest {
 protected:
  void SetUp() override {
    source("CREATE TABLE t(id int PRIMARY KEY, n int, body text); INSERT INTO t VALUES (1, 0), (2, 0)");
  }
};

TEST_F(StoredPosition, RestoredTargetStopsARunningSync) {
  const auto follower = follow();
  target(back_up_target);
  const std::string end = source("UPDATE t SET n = 1 WHERE id = 1 RETURNING pg_current_wal_insert_lsn()");
  ASSERT_EQ(
      source.await(
          fmt::format("SELECT confirmed_flush_lsn > '{}' FROM pg_replication_slots WHERE database = current_database()",
                      end),
          "t"),
      "t");
  target(restore_target);
  source("INSERT INTO t VALUES (3, 0)");
  EXPECT_TRUE(failed(follower->wait(), 1, {"the target was restored", "--recopy"}));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "2");
  EXPECT_TRUE(replicates({"--recopy"}));
}

TEST_F(StoredPosition, ResyncMarkCommitsWithThePositionAndAOneShotRunActsOnIt) {
  source("ALTER TABLE t ALTER body SET STORAGE EXTERNAL; UPDATE t SET body = repeat('x', 9000)");
  ASSERT_TRUE(replicates());
  target(R"(DELETE FROM t WHERE id = 1; CREATE TABLE audit(table_name text, transaction_id bigint);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (TG_TABLE_NAME, txid_current()); RETURN NULL; END';
    CREATE TRIGGER audit AFTER UPDATE OF phase ON rowtide.tables FOR EACH ROW EXECUTE FUNCTION audit();
    CREATE TRIGGER audit AFTER UPDATE OF position ON rowtide.pipelines FOR EACH ROW EXECUTE FUNCTION audit();
    ALTER TABLE rowtide.tables ENABLE ALWAYS TRIGGER audit; ALTER TABLE rowtide.pipelines ENABLE ALWAYS TRIGGER audit)");
  source("UPDATE t SET n = 1");
  EXPECT_TRUE(replicates());
  EXPECT_EQ(target("SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM audit GROUP BY transaction_id HAVING "
                   "bool_or(table_name = 'tables')"),
            "pipelines tables");
}

TEST_F(StoredPosition, SnapshotUnderARowFilterReadsInHeapOrder) {
  source(
      fmt::format("INSERT INTO t SELECT generate_series(20000, 3, -1); ANALYZE t; CREATE PUBLICATION mine FOR TABLE t "
                  "WHERE (id > 19990); "
                  "ALTER DATABASE {} SET enable_seqscan = off",
                  source.name()));
  ASSERT_TRUE(succeeded(run({"sync", "--once", "--publication", "mine", source.url(), events_path})));
  const Lines events = read_events();
  ASSERT_EQ(events.size(), 10U);
  EXPECT_EQ(events.front()["primary_key"]["id"], 20'000);
}

TEST_F(StoredPosition, LostStateOfAStdoutPipelineNeedsRecopy) {
  Words sync{"sync", "--once", "--name", "feed", source.url(), "-"};
  ASSERT_TRUE(succeeded(run(sync)));
  source("DELETE FROM t WHERE id = 1");
  std::filesystem::remove_all(directory / "state");
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_TRUE(failed(run(sync), 1, {"no checkpoint", "--recopy"}));
  sync.emplace_back("--recopy");
  EXPECT_EQ(outline(parse_lines(run(sync).out)), "truncate*, insert 2*");
}

TEST_F(StoredPosition, OnlyATableTargetFallsBackToTheTemporaryDirectory) {
  const auto run_without_home = [&](const std::string& address) {
    return Process({"env", "XDG_STATE_HOME=/dev/null", "TMPDIR=" + directory.path().string(), program(), "sync",
                    "--once", source.url(), address},
                   directory.path())
        .wait();
  };
  EXPECT_TRUE(failed(run_without_home(events_path), 1, {"--state-dir"}));
  EXPECT_TRUE(succeeded(run_without_home(target.url())));
}

TEST_F(StoredPosition, EventsThatTheReaderLeftInThePipeAreSentAgain) {
  const Words sync{"sync", "--once", "--name", "feed", source.url(), "-"};
  ASSERT_TRUE(succeeded(run(sync)));
  source("INSERT INTO t VALUES (3), (4)");
  // The reader exits after one byte.
  Words pipeline{"bash", "-o", "pipefail", "-c", R"("$0" "$@" | dd bs=1 count=1)", program()};
  pipeline.append_range(sync);
  EXPECT_TRUE(failed(Process(pipeline, directory.path()).wait(), 1, {"closed stdout"}));
  EXPECT_EQ(outline(parse_lines(run(sync).out)), "insert 3, insert 4");
}

TEST_F(StoredPosition, NonBlockingStdoutGetsEveryEvent) {
  source("INSERT INTO t SELECT generate_series(3, 5000)");
  // dd sets O_NONBLOCK on the pipe that rowtide then inherits.
  const Outcome outcome =
      Process({"bash", "-o", "pipefail", "-c",
               R"({ dd oflag=nonblock count=0 status=none; "$0" backfill "$1"; } | { sleep 1; wc -l; })", program(),
               source.url()},
              directory.path())
          .wait();
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.out, "5000\n");
}

}  // namespace
}  // namespace rowtide::test

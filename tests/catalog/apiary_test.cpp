// The ways of Apiary that a cursor alone loses, and the move from pgsink.
#include "catalog/apiary.hpp"

namespace rowtide::test {
namespace {

class Losses : public ApiaryTest {
 protected:
  /// Each statement is committed and then copied.
  void copy_each(const Words& statements) {
    for (const std::string& sql : statements) {
      app(sql);
      ASSERT_TRUE(mirrors()) << sql;
    }
  }

  const std::string finished_step =
      "INSERT INTO step_runs(id, state, finished_at, cost_usd) VALUES ('a', 'passed', '2026-01-01 10:00:00-04:00', 0),"
      "('b', 'passed', '2026-01-02 10:00:00-04:00', 0), ('c', 'passed', '2026-01-03 10:00:00-04:00', 0);";
  const std::string finished_executions =
      "INSERT INTO task_executions(status, cost_usd, input_prompt) VALUES ('failed', 0, 'p'), ('success', 0, 'q');";
};

TEST_F(Losses, RunningRowsWithANullCursor) {
  copy_each(
      {finished_step + "INSERT INTO dispatch_attempts(id, state, finished_at) VALUES ('a', 'failed', '2026-01-01')",
       "INSERT INTO step_runs(id, state) VALUES ('d', 'running');"
       "INSERT INTO dispatch_attempts(id, state) VALUES ('b', 'active')"});
}

TEST_F(Losses, AStepCommittedLongAfterItsFinishTime) {
  copy_each(
      {finished_step, "INSERT INTO step_runs(id, state, finished_at) VALUES ('d', 'done', '2026-01-01 00:00:00')"});
}

TEST_F(Losses, ACostFilledInAfterTheEnd) {
  copy_each(
      {finished_step + finished_executions,
       "UPDATE step_runs SET cost_usd = 1.25 WHERE id = 'a'; UPDATE task_executions SET cost_usd = 2.5 WHERE id = 1"});
}

TEST_F(Losses, AGateThatFailsAPassedStep) {
  copy_each({finished_step, "UPDATE step_runs SET state = 'failed', output = 'gate' WHERE id = 'a'"});
}

TEST_F(Losses, AnImprovementAppliedLater) {
  copy_each(
      {"INSERT INTO improvement_runs(id, applied, created_at) VALUES ('a', 0, '2026-01-01'), ('b', 0, '2026-02-01');"
       "INSERT INTO improvement_findings(id, run_id, state) VALUES ('a:1', 'a', 'proposed')",
       "UPDATE improvement_runs SET applied = 1, applied_at = '2026-03-01' WHERE id = 'a'",
       "UPDATE improvement_findings SET state = 'reverted'"});
}

TEST_F(Losses, PullRequestsReplacedUnderNewIds) {
  const std::string insert = "INSERT INTO task_pull_requests(id, pr_state, created_at) VALUES ";
  copy_each({insert + "('a', 'open', '2026-01-01 10:00:00')",
             "DELETE FROM task_pull_requests;" + insert + "('b', 'closed', '2026-01-01 10:00:00')",
             "UPDATE task_pull_requests SET pr_state = 'merged'"});
}

TEST_F(Losses, StatesRenamedByAnUpgrade) {
  copy_each({finished_step + "INSERT INTO dispatch_jobs(id, state, updated_at) VALUES "
                             "('a', 'succeeded', '2026-01-01'), ('b', 'succeeded', '2026-02-01')",
             "UPDATE step_runs SET state = 'done'; UPDATE dispatch_jobs SET state = 'done'"});
}

TEST_F(Losses, AReapedExecutionThatCompletes) {
  copy_each({finished_executions, "UPDATE task_executions SET status = 'success' WHERE id = 1"});
}

TEST_F(Losses, PlainTextInAJsonColumn) {
  app("INSERT INTO step_runs(id, publish_payload) VALUES ('a', 'Looks \"good\"');"
      "INSERT INTO ci_poll_checks(detail) VALUES ('timed out'), ('{\"ok\": true}')");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT publish_payload #>> '{}' FROM apiary.step_runs"), "Looks \"good\"");
  EXPECT_EQ(target("SELECT detail FROM apiary.ci_poll_checks ORDER BY id"), "\"timed out\"\n{\"ok\": true}");
}

TEST_F(Losses, ExecutionsThatFinishOutOfOrderBehindAFilter) {
  configure("tables: {task_executions: {filters: [{column: status, op: in, value: [success, failed]}]}}");
  app("INSERT INTO task_executions(status) VALUES ('running'), ('success')");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT id FROM apiary.task_executions"), "2");
  copy_each({"UPDATE task_executions SET status = 'success', cost_usd = 3 WHERE id = 1"});
}

TEST_F(Losses, ScrubbedPrompts) {
  copy_each({finished_executions, "UPDATE task_executions SET input_prompt = NULL WHERE id = 1"});
}

using Apiary = ApiaryTest;

TEST_F(Apiary, CostsNewColumnsAndProvisionalTablesArriveWithTheAuditOff) {
  configure("sync: {audit: off}");
  app("INSERT INTO task_executions(status, cost_usd) VALUES ('running', 0), ('success', 1);"
      "INSERT INTO step_runs(id, state, cost_usd) VALUES ('a', 'blocked', 0), ('b', 'done', 1)");
  const auto follower = follow();
  app("UPDATE task_executions SET status = 'success', cost_usd = 0.5 WHERE id = 1;"
      "UPDATE step_runs SET state = 'done', cost_usd = 0.25 WHERE id = 'a'");
  ASSERT_TRUE(converges(*follower));
  app("ALTER TABLE step_runs ADD blocked_reason TEXT DEFAULT 'ci';"
      "CREATE TABLE agent_questions(id TEXT PRIMARY KEY, options TEXT, status TEXT, created_at DATETIME);"
      "INSERT INTO agent_questions VALUES ('q', '[1]', 'pending', '2026-01-01')");
  ASSERT_TRUE(converges(*follower));
  app("UPDATE agent_questions SET status = 'answered'");
  ASSERT_TRUE(converges(*follower));
  EXPECT_EQ(types_of("apiary.agent_questions"), "text, jsonb, text, timestamp with time zone");
}

TEST_F(Apiary, AnUnlistedTableStaysOutUntilItIsEnabled) {
  app("CREATE TABLE novel(id INTEGER PRIMARY KEY); INSERT INTO novel VALUES (1)");
  EXPECT_TRUE(failed(once(), 0, {"novel: the catalog apiary does not list it"}));
  EXPECT_EQ(target("SELECT to_regclass('apiary.novel')"), "");
  configure("tables: {novel: {enabled: true}}");
  EXPECT_TRUE(mirrors());
}

/// The target is as pgsink leaves it: with a row that the source has pruned, a stale one, and one missing.
class FromPgsink : public ApiaryTest {
 protected:
  FromPgsink() {
    app("INSERT INTO task_logs(id, message) VALUES (2, 'new'), (3, 'missed')");
    target(R"(CREATE SCHEMA apiary; SET search_path = apiary;
      CREATE TABLE task_logs(apiary_instance text, id bigint, task_id text, level text, message text,
        timestamp timestamptz, ingested_at timestamptz, PRIMARY KEY (apiary_instance, id));
      CREATE TABLE apiary_sync_state(apiary_instance text, table_name text, cursor_kind text NOT NULL, cursor_value text,
        rows_total bigint NOT NULL DEFAULT 0, updated_at timestamptz NOT NULL DEFAULT now(),
        PRIMARY KEY (apiary_instance, table_name));
      CREATE TABLE apiary_quarantine(id bigserial PRIMARY KEY, apiary_instance text NOT NULL, table_name text NOT NULL,
        row_key text, error_message text NOT NULL, row_data jsonb NOT NULL,
        quarantined_at timestamptz NOT NULL DEFAULT now());
      CREATE VIEW report AS SELECT apiary_instance, id, message FROM task_logs ORDER BY 1, 2;
      INSERT INTO apiary_sync_state VALUES ('laptop', 'task_logs', 'integer', '3');
      INSERT INTO apiary_quarantine VALUES (DEFAULT, 'laptop', 'task_logs', '3', 'refused', '{}');
      INSERT INTO task_logs(apiary_instance, id, message) VALUES ('laptop', 1, 'pruned'), ('laptop', 2, 'stale'),
        ('server', 2, 'theirs'))");
    write_file(directory / "pgsink.yaml", R"(
source: {dsn: "sqlite://app.db", instance: laptop}
target: {dsn: "${env:POSTGRES_DSN}"}
sync: {interval: 10s, batch_size: 2000, overlap: 30s}
defaults:
  extra_fields: {ingested_at: "${now}"}
tables:
  task_logs: &lean
    exclude_columns: [level]
  service_logs:
    <<: *lean
    enabled: false
)");
  }

  Outcome pgsink(const Words& arguments, const Words& environment = {}) {
    Words words{"env", "POSTGRES_DSN=" + target.url() + "&pool_max_conns=4&pool_max_conn_lifetime=1h"};
    words.insert(words.end(), environment.begin(), environment.end());
    words.push_back(get_build_directory() / "rowtide");
    words.insert(words.end(), arguments.begin(), arguments.end());
    return Process(words, directory.path()).wait();
  }

  const std::string repaired = "laptop|1|pruned\nlaptop|2|new\nlaptop|3|missed\nserver|2|theirs";
};

TEST_F(FromPgsink, ItsCommandsAdoptItsTarget) {
  EXPECT_TRUE(succeeded(pgsink({"doctor", "--db", "app.db", "--config", "pgsink.yaml"})));
  EXPECT_THAT(pgsink({"migrate", "-c", "pgsink.yaml", "--dry-run"}).out, HasSubstr("step_runs"));
  EXPECT_EQ(target("SELECT to_regclass('step_runs')"), "");
  ASSERT_TRUE(succeeded(pgsink({"backfill", "--migrate", "--tables", "task_logs,tasks", "--tables", "agents"})));
  EXPECT_EQ(target("TABLE report"), repaired);
  app("DELETE FROM task_logs WHERE id = 2");
  ASSERT_TRUE(succeeded(pgsink({"sync", "--config", "pgsink.yaml", "--once", "-v", "--metrics", "127.0.0.1:0"})));
  EXPECT_EQ(target("TABLE report"), repaired);
  EXPECT_EQ(target("SELECT to_regclass('service_logs'), count(*) FROM apiary_quarantine"), "|0");
  EXPECT_TRUE(failed(pgsink({"backfill", "--tables", "service_logs"}), 2, {"service_logs", "disables"}));
}

TEST_F(FromPgsink, NoWritableHomeIsNeeded) {
  // Nothing can be made below a file, not even by root.
  for (int start = 0; start < 2; ++start) {
    const TemporaryDirectory private_tmp;
    EXPECT_TRUE(failed(pgsink({"sync", "--once"}, {"XDG_STATE_HOME=", "HOME=" + (directory / "pgsink.yaml").string(),
                                                   "TMPDIR=" + private_tmp.path().string()}),
                       0, {"the state is kept in " + private_tmp.path().string()}));
    EXPECT_EQ(target("TABLE report"), repaired);
  }
}

TEST_F(FromPgsink, AYoungerSourceDoesNotOverwriteItsArchive) {
  target("INSERT INTO task_logs(apiary_instance, id) VALUES ('laptop', 900)");
  EXPECT_TRUE(failed(pgsink({"sync", "--once"}), 1, {"started over", "task_logs"}));
  EXPECT_EQ(target("SELECT message FROM report WHERE id = 2 AND apiary_instance = 'laptop'"), "stale");
}

class Archive : public MirrorTest {
 protected:
  void archive(const std::string& key) {
    configure("defaults: {deletes: keep}");
    app("CREATE TABLE t(id INTEGER PRIMARY KEY " + key + ", v TEXT); INSERT INTO t(v) VALUES ('a'), ('b'), ('c')");
    ASSERT_TRUE(succeeded(once({"--instance", "first"})));
    app("DELETE FROM t");
    ASSERT_TRUE(succeeded(once({"--instance", "first"})));
  }
  std::string rows() { return target("SELECT string_agg(v, '' ORDER BY _instance, id) FROM t"); }
};

TEST_F(Archive, ASequenceThatGoesBackStopsUntilThereIsANewInstance) {
  archive("AUTOINCREMENT");
  app("DELETE FROM sqlite_sequence; INSERT INTO t(v) VALUES ('X')");
  EXPECT_TRUE(failed(once({"--instance", "first"}), 1, {"went back from 3 to 1", "--instance", "--accept-reset"}));
  ASSERT_TRUE(succeeded(once({"--instance", "second"})));
  EXPECT_EQ(rows(), "abcX");
}

TEST_F(Archive, AKeyThatComesBackStopsUntilThatIsAccepted) {
  archive("");
  app("INSERT INTO t(v) VALUES ('X')");
  EXPECT_TRUE(failed(once({"--instance", "first"}), 1, {"the archived key 1 came back"}));
  EXPECT_EQ(rows(), "abc");
  ASSERT_TRUE(succeeded(once({"--instance", "first", "--accept-reset"})));
  app("INSERT INTO t(v) VALUES ('Y')");
  ASSERT_TRUE(succeeded(once({"--instance", "first"})));
  EXPECT_EQ(rows(), "XYc");
}

TEST_F(Archive, AnUpdateIsNoResetEvenAfterALostLedger) {
  archive("");
  app("INSERT INTO t VALUES (4, 'd')");
  ASSERT_TRUE(succeeded(once({"--instance", "first"})));
  std::filesystem::remove_all(directory / "state");
  app("UPDATE t SET v = 'D'");
  ASSERT_TRUE(succeeded(once({"--instance", "first"})));
  EXPECT_EQ(rows(), "abcD");
}

TEST_F(Archive, ALostLedgerDoesNotLetAKeyComeBack) {
  archive("");
  std::filesystem::remove_all(directory / "state");
  app("INSERT INTO t(v) VALUES ('X')");
  EXPECT_TRUE(failed(once({"--instance", "first"}), 1, {"the archived key 1 came back"}));
  EXPECT_EQ(rows(), "abc");
}

}  // namespace
}  // namespace rowtide::test

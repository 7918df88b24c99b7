// The catalog against recorded schemas, and doctor against live ones.
#include "catalog/apiary.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;

/// The status is `status`, and the report has `text`.
testing::AssertionResult reports(const Outcome& outcome, int status, const std::string& text) {
  return testing::AssertionResult(outcome.status == status && outcome.out.contains(text))
         << "status " << outcome.status << '\n'
         << outcome.log << outcome.out;
}

class Records : public ApiaryTest {
 protected:
  Outcome check_live_schema() {
    write_file(directory / "next.yaml", run({"catalog", "capture", app.path()}).out);
    return run({"catalog", "check", "next.yaml", records_folder()});
  }

  Outcome capture_with(const std::string& stand_in) {
    write_file(directory / "apiary", "#!/bin/sh\n" + stand_in);
    fs::permissions(directory / "apiary", fs::perms::owner_all);
    return Process({"env", "ROWTIDE=" + (get_build_directory() / "rowtide").string(),
                    project_root() / "scripts/capture-schema.sh", "apiary", "0.18", "records"},
                   directory.path())
        .wait();
  }
};

TEST_F(Records, TheCatalogFitsEveryRelease) {
  EXPECT_TRUE(reports(run({"catalog", "check", records_folder()}), 0, "0 errors"));
  for (const auto& [file, record] : read_records({records_folder()})) {
    SCOPED_TRACE(file);
    Sqlite release(directory / (fs::path(file).stem().string() + ".db"));
    release(sql_for(record));
    const Outcome doctor = run({"doctor", release.path()});
    EXPECT_TRUE(reports(doctor, 0, "catalog  apiary"));
    EXPECT_THAT(doctor.out, Not(HasSubstr("agent_questions")));
    Postgres copy;
    EXPECT_TRUE(succeeded(run({"backfill", release.path(), copy.url()})));
    EXPECT_EQ(difference(release, copy, schema), "");
  }
}

TEST_F(Records, ADriftedReleaseNamesTableAndColumn) {
  app("ALTER TABLE step_runs RENAME finished_at TO ended_at; CREATE TABLE novel(id)");
  const Outcome outcome = check_live_schema();
  EXPECT_TRUE(reports(outcome, 1, "step_runs.finished_at: the cursor column is gone in next.yaml"));
  EXPECT_TRUE(reports(outcome, 1, "novel: the catalog does not list it"));
}

TEST_F(Records, AnEntryIsProvisionalExactlyWhileNoRecordHasIt) {
  EXPECT_TRUE(reports(run({"catalog", "check", records_folder() / "apiary-0.13.yaml"}), 1,
                      "improvement_runs: no record has it"));
  app("CREATE TABLE agent_questions(id TEXT PRIMARY KEY, options TEXT, status TEXT, created_at DATETIME)");
  EXPECT_TRUE(reports(check_live_schema(), 1, "agent_questions: a record has it. Remove `provisional`"));
}

TEST_F(Records, TheCaptureScriptWaitsForTheLastMigration) {
  ASSERT_TRUE(succeeded(capture_with(R"sh(
    [ "$1" = init ] && exec mkdir .apiary
    sqlite3 -cmd '.timeout 5000' .apiary/apiary.db 'CREATE TABLE early(id INTEGER PRIMARY KEY AUTOINCREMENT)'
    sleep 0.5
    sqlite3 -cmd '.timeout 5000' .apiary/apiary.db 'CREATE TABLE late(id TEXT PRIMARY KEY)'
    exec sleep 600)sh")));
  const Schema record = read_record(directory / "records/apiary-0.18.yaml");
  EXPECT_TRUE(record.at("early").autoincrement);
  EXPECT_EQ(record.at("late").key_names(), Words{"id"});
}

TEST_F(Records, TheCaptureScriptSaysWhyAReleaseDidNotBoot) {
  EXPECT_TRUE(
      failed(capture_with(R"([ "$1" = init ] || { echo no licence; exit 3; })"), 1, {"ended early: no licence"}));
  EXPECT_FALSE(fs::exists(directory / "records"));
}

class Doctor : public ApiaryTest {
 protected:
  Outcome doctor() { return run(command({"doctor"})); }
};

TEST_F(Doctor, AddedColumnsAreNotReported) {
  const Outcome before = doctor();
  EXPECT_TRUE(reports(before, 0, "0 errors, 0 warnings"));
  EXPECT_TRUE(reports(before, 0, "step_runs.state: it has no index"));
  app("ALTER TABLE step_runs ADD blocked_reason TEXT");
  EXPECT_EQ(doctor().out, before.out);
}

TEST_F(Doctor, WhatReplicationDependsOnIsAnError) {
  app("ALTER TABLE tasks RENAME id TO uid; ALTER TABLE task_executions RENAME status TO phase;"
      "ALTER TABLE workflow_instances RENAME id TO uid;"
      "ALTER TABLE agents DROP updated_at; ALTER TABLE agents ADD updated_at INTEGER");
  const Outcome outcome = doctor();
  for (const char* finding : {"tasks.id: the key column is gone", "task_executions.status: the state column is gone",
                              "workflow_instances.id: the parent column is gone",
                              "agents.updated_at: its type, INTEGER, cannot hold a timestamp cursor"}) {
    EXPECT_TRUE(reports(outcome, 1, finding));
  }
  for (const char* other : {"sync", "backfill", "migrate"}) EXPECT_TRUE(failed(run(command({other})), 1, {"tasks.id"}));
  EXPECT_EQ(target("SELECT count(*) FROM pg_tables WHERE schemaname = 'apiary'"), "0");
}

TEST_F(Doctor, WhatMovedSafelyIsAWarning) {
  app("ALTER TABLE step_runs DROP slow_tools; DROP TABLE dispatcher_state; CREATE TABLE novel(id)");
  EXPECT_TRUE(reports(doctor(), 0, "0 errors, 3 warnings"));
  EXPECT_TRUE(reports(run(command({"doctor", "--json"})), 0, R"({"ok":true,"errors":0,"warnings":3,)"));
  EXPECT_TRUE(succeeded(once()));
}

TEST_F(Doctor, JsonHasTableColumnAndAdvice) {
  configure("tables: {tasks: {filters: [{column: 'no \"such', op: is_null}]}}");
  const Outcome outcome = run(command({"doctor", "--json"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(
      target("SELECT j -> 'ok', f ->> 'severity', f ->> 'table', f ->> 'column', f ->> 'advice' FROM (SELECT $j$" +
             outcome.out + "$j$::jsonb j) r, jsonb_extract_path(j, 'findings', '0') f"),
      "false|error|tasks|no \"such|Correct the configuration");
}

TEST_F(Doctor, AnUnreachableTargetIsAnError) {
  EXPECT_TRUE(reports(run({"doctor", app.path(), Server::shared().url("absent")}), 1, "absent"));
}

TEST_F(Doctor, ItsGrantsAreEnough) {
  target("CREATE ROLE " + target.name() + " LOGIN");
  const Words as_role{"doctor", app.path(), target.url_as(target.name())};
  const std::string grant = fmt::format(R"(GRANT CREATE ON database "{0}" TO {0})", target.name());
  EXPECT_TRUE(reports(run(as_role), 1, grant));
  target(grant);
  EXPECT_TRUE(succeeded(run(as_role)));
  EXPECT_TRUE(succeeded(run({"backfill", app.path(), target.url_as(target.name())})));
}

TEST_F(Doctor, ASecondRoleIsToldWhatItLacksOnRowtidesOwnTables) {
  ASSERT_TRUE(succeeded(once()));
  target(
      fmt::format("CREATE ROLE {0} LOGIN; GRANT ALL ON SCHEMA rowtide, apiary TO {0};"
                  "GRANT SELECT ON ALL TABLES IN SCHEMA rowtide TO {0};"
                  "GRANT ALL ON ALL TABLES IN SCHEMA apiary TO {0}",
                  target.name()));
  EXPECT_TRUE(reports(run({"doctor", app.path(), target.url_as(target.name())}), 1, "GRANT UPDATE ON table rowtide."));
}

TEST_F(Doctor, DriftWhileFollowingStopsReplication) {
  const auto follower = follow();
  app("BEGIN; ALTER TABLE task_executions RENAME status TO phase; INSERT INTO task_logs(id) VALUES (1); COMMIT");
  EXPECT_TRUE(failed(follower->wait(), 1, {"task_executions.status: the state column is gone"}));
  EXPECT_EQ(target("SELECT count(*) FROM apiary.task_logs"), "0");
}

TEST_F(Doctor, AUsersCatalogTakesThePlaceOfTheBuiltInOne) {
  write_file(directory / "mine.yaml",
             "tables:\n- {name: tasks, class: mutable, cursor: {column: seen, kind: timestamp}}");
  EXPECT_TRUE(reports(run(command({"doctor", "--catalog", "mine.yaml"})), 1, "tasks.seen: the cursor column is gone"));
  write_file(directory / "mine.yaml", "tables:\n- {name: tasks, class: mutable}");
  EXPECT_TRUE(failed(once({"--catalog", "mine.yaml"}), 2, {"mine.yaml line 2", "needs `cursor"}));
  schema = "public";
  EXPECT_TRUE(mirrors({"--catalog", "none"}));
}

}  // namespace
}  // namespace rowtide::test

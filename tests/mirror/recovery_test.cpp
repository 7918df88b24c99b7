// Crashes, lost state, replaced files and bad input.
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;

class Recovery : public MirrorTest {
 protected:
  void fill(int rows) {
    app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT);" + with_numbers(rows) +
        "INSERT INTO t SELECT i, 'row ' || i FROM n");
  }

  [[nodiscard]] fs::path ledger() const {
    return fs::directory_iterator(directory / "state/rowtide")->path() / "ledger.db";
  }

  /// Moves another file into the database's place.
  void replace_with(const std::string& changes) {
    app("VACUUM INTO '" + (directory / "other.db").string() + "'");
    app.close();
    Sqlite(directory / "other.db")(changes);
    fs::rename(directory / "other.db", app.path());
  }
};

TEST_F(Recovery, AKilledLoadResumesInsideTheTable) {
  fill(300'000);
  // The load stalls at this row for as long as the lock is held.
  target(
      "CREATE TABLE t(id bigint PRIMARY KEY, v text); CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS "
      "'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END'; CREATE TRIGGER stall BEFORE INSERT ON t FOR EACH ROW "
      "WHEN (NEW.id = 200000) EXECUTE FUNCTION stall(); ALTER TABLE t ENABLE ALWAYS TRIGGER stall; "
      "SELECT pg_advisory_lock(1)");
  const auto load = start(command({"backfill"}));
  ASSERT_EQ(
      target.await(
          "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'", "1"),
      "1");
  load->stop(SIGKILL);
  target("SELECT pg_advisory_unlock(1)");
  const std::string first_row = target("SELECT xmin FROM t WHERE id = 1");
  app("DELETE FROM t WHERE id = 2");

  EXPECT_TRUE(failed(run(command({"backfill"})), 0, {"resuming after"}));
  EXPECT_EQ(target("SELECT xmin FROM t WHERE id = 1"), first_row);
  EXPECT_EQ(target("SELECT count(*), sum(id) FROM t"), app("SELECT count(*), sum(id) FROM t"));
}

TEST_F(Recovery, ALostLedgerIsRebuiltFromTheTarget) {
  fill(100);
  ASSERT_TRUE(mirrors());
  fs::remove_all(directory / "state");
  app("DELETE FROM t WHERE id = 1; UPDATE t SET v = NULL WHERE id = 2");
  EXPECT_THAT(once({"--json"}).out, HasSubstr(R"("inserted":0,"updated":1,"deleted":1)"));
  EXPECT_EQ(difference(app, target), "");
}

TEST_F(Recovery, ADamagedLedgerIsRebuiltWhereverTheDamageIs) {
  fill(5000);
  ASSERT_TRUE(mirrors());
  for (std::size_t part = 0; part < 8; ++part) {
    std::string bytes = read_file(ledger());
    bytes.replace(bytes.size() * part / 8, 3000, 3000, 'x');
    write_file(ledger(), bytes);
    app("DELETE FROM t WHERE id % 100 = " + std::to_string(part));
    ASSERT_TRUE(mirrors()) << part;
  }
}

TEST_F(Recovery, AReplacedFileConverges) {
  fill(100);
  const auto follower = follow();
  replace_with("DELETE FROM t WHERE id > 90");
  EXPECT_TRUE(converges(*follower));
}

TEST_F(Recovery, AReplacementThatLosesMostRowsNeedsConsent) {
  fill(100);
  ASSERT_TRUE(mirrors());
  replace_with("DELETE FROM t WHERE id > 40");
  EXPECT_TRUE(failed(once(), 1, {"60 of the 100 rows", "--accept-reset"}));
  EXPECT_TRUE(failed(once(), 1, {"--accept-reset"}));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "100");
  EXPECT_TRUE(mirrors({"--accept-reset"}));
}

TEST_F(Recovery, AnOldCopyWrittenOverTheFileNeedsConsent) {
  fill(10);
  app.close();
  const std::string backup = read_file(app.path());
  app(with_numbers(5000) + "INSERT INTO t(v) SELECT i FROM n");
  ASSERT_TRUE(mirrors());
  app.close();
  write_file(app.path(), backup);
  EXPECT_TRUE(failed(once(), 1, {"--accept-reset"}));
}

class BackupRestore : public Recovery, public testing::WithParamInterface<std::tuple<const char*, const char*>> {};

TEST_P(BackupRestore, NeedsConsent) {
  const auto [journal_mode, later_statement] = GetParam();
  app(std::string("PRAGMA journal_mode = ") + journal_mode);
  fill(10);
  app("VACUUM INTO '" + (directory / "backup.db").string() + "';" + with_numbers(990) +
      "INSERT INTO t(v) SELECT i FROM n");
  ASSERT_TRUE(mirrors());
  ASSERT_TRUE(
      succeeded(Process({"sqlite3", "app.db", ".restore backup.db", later_statement}, directory.path()).wait()));
  EXPECT_TRUE(failed(once(), 1, {"of the 1,000 rows", "--accept-reset"}));
  fs::remove_all(directory / "state");
  EXPECT_TRUE(failed(once(), 1, {"--accept-reset"}));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "1000");
  EXPECT_TRUE(mirrors({"--accept-reset"}));
}

INSTANTIATE_TEST_SUITE_P(Recovery, BackupRestore,
                         testing::Combine(testing::Values("wal", "delete"),
                                          testing::Values("SELECT 1", "INSERT INTO t(v) VALUES (hex(zeroblob(4000)))",
                                                          "ALTER TABLE t ADD note")));

TEST_F(Recovery, ARestoreThatKeepsTheGreatestKeyNeedsConsent) {
  app("CREATE TABLE t(k TEXT PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES ('z'); VACUUM INTO '" +
      (directory / "backup.db").string() + "';" + with_numbers(99) + "INSERT INTO t SELECT i FROM n");
  ASSERT_TRUE(mirrors());
  ASSERT_TRUE(succeeded(Process({"sqlite3", "app.db", ".restore backup.db"}, directory.path()).wait()));
  EXPECT_TRUE(failed(once(), 1, {"99 of the 100 rows"}));
}

TEST_F(Recovery, APurgeOrAMigrationBeforeAVacuumIsNoRestore) {
  fill(5000);
  app("CREATE TABLE keyless AS SELECT v FROM t LIMIT 3000; DELETE FROM keyless WHERE rowid = 1");
  ASSERT_TRUE(mirrors());
  for (const std::string statement : {"SELECT 1", "DELETE FROM t WHERE id < 4900",
                                      "ALTER TABLE t ADD n INT DEFAULT 1; DELETE FROM t WHERE id = 5000"}) {
    app(statement + "; VACUUM");
    EXPECT_TRUE(mirrors()) << statement;
  }
}

TEST_F(Recovery, TheApplicationMayDeleteEverything) {
  fill(5000);
  ASSERT_TRUE(mirrors());
  app("DELETE FROM t; VACUUM");
  EXPECT_TRUE(mirrors());
}

TEST_F(Recovery, AFollowerOutlastsARestartOfTheTarget) {
  Server server(Words{});
  Postgres own(server);
  fill(10);
  const auto follower = start({"sync", app.path(), own.url()});
  ASSERT_TRUE(follower->logs("following"));
  server.crash();
  app("DELETE FROM t WHERE id > 3");
  ASSERT_TRUE(follower->logs("retrying"));
  server.start();
  EXPECT_EQ(own.await("SELECT count(*) FROM t", "3"), "3");
}

using BadInput = Recovery;

TEST_F(BadInput, FilesThatCannotBeRead) {
  EXPECT_TRUE(failed(once(), 1, {"No such file", "Check the path"}));
  EXPECT_FALSE(fs::exists(app.path()));
  write_file(app.path(), std::string(8192, 'x'));
  EXPECT_TRUE(failed(once(), 1, {"encrypted"}));
  EXPECT_TRUE(failed(run({"sync", directory.path(), target.url()}), 1, {"not a file"}));
}

TEST_F(BadInput, ALockedFile) {
  app("PRAGMA journal_mode = delete; PRAGMA locking_mode = EXCLUSIVE; CREATE TABLE t(x)");
  EXPECT_TRUE(failed(once(), 1, {"locked"}));
}

TEST_F(BadInput, TooFewFileDescriptors) {
  fill(10);
  ASSERT_TRUE(mirrors());
  int failure_count = 0;
  for (int limit = 4; limit < 16; ++limit) {
    const Outcome outcome = Process({"sh", "-c", R"(ulimit -n $0; exec timeout 2 "$@")", std::to_string(limit),
                                     program(), "sync", "--once", app.path(), target.url()},
                                    directory.path())
                                .wait();
    EXPECT_THAT(outcome.log, Not(HasSubstr("permission"))) << limit;
    if (outcome.log.contains("ulimit -n")) ++failure_count;
  }
  EXPECT_GT(failure_count, 0);
}

TEST_F(BadInput, ACorruptFile) {
  fill(5000);
  app.close();
  std::string bytes = read_file(app.path());
  bytes.replace(40'960, 4096, 4096, '\xff');
  write_file(app.path(), bytes);
  EXPECT_TRUE(failed(once(), 1, {"corrupt", ".recover"}));
}

TEST_F(BadInput, AddressesAreExplainedWithoutTheirPassword) {
  fill(1);
  const std::string socket = "?host=" + Server::shared().get_directory().string();
  for (const auto& [url, status, text] : std::vector<std::tuple<std::string, int, std::string>>{
           {"postgres://nobody:hunter2@/postgres" + socket, 1, "Check the user"},
           {"postgres://u:hunter2@/db?host=" + directory.path().string(), 1, "Check the host"},
           {"postgres://u:hunter2@/db" + socket + "&colour=red", 2, "malformed"},
           {"postgres://u:p@hunter2@/db" + socket, 2, "percent-encode"},
           {"mysql://u:hunter2@/db", 2, "target"}}) {
    const Outcome outcome = run({"sync", "--once", app.path(), url});
    EXPECT_TRUE(failed(outcome, status, {text})) << url;
    EXPECT_THAT(outcome.log + outcome.out, Not(HasSubstr("hunter2")));
  }
}

TEST_F(BadInput, AMissingPrivilegeIsNamed) {
  fill(1);
  target("CREATE ROLE " + target.name() + " LOGIN");
  EXPECT_TRUE(failed(run({"backfill", app.path(), target.url_as(target.name())}), 1, {"permission denied", "GRANT"}));
}

TEST_F(BadInput, WrongUsageExitsWithTwo) {
  EXPECT_TRUE(failed(run({}), 2, {"--help"}));
  EXPECT_TRUE(failed(run({"sync"}), 2, {"no source"}));
  EXPECT_TRUE(failed(run({"sync", "--twice"}), 2, {"--twice"}));
}

}  // namespace
}  // namespace rowtide::test

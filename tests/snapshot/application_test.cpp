// The application must not notice rowtide.
#include <fmt/core.h>

#include <thread>

#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

using Application = MirrorTest;

TEST_F(Application, ItsFileIsNotTouchedAndNoSideFilesAreLeft) {
  app("CREATE TABLE t(x INT); INSERT INTO t VALUES (1)");
  app.close();
  const std::string bytes = read_file(app.path());
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(read_file(app.path()), bytes);
  EXPECT_FALSE(std::filesystem::exists(directory / "app.db-wal"));
  EXPECT_FALSE(std::filesystem::exists(directory / "app.db-shm"));
}

TEST_F(Application, ARollbackJournalWriterIsNeverLockedOut) {
  app("PRAGMA journal_mode = delete; CREATE TABLE t(k TEXT PRIMARY KEY, v INT);" + with_numbers(400'000) +
      "INSERT INTO t SELECT 'key ' || i, i FROM n");
  const auto follower = start(command({"sync"}));
  for (int step = 0, after_load = 0; after_load < 100; ++step) {
    ASSERT_NO_THROW(app(fmt::format("REPLACE INTO t VALUES ('key {}', -1)", (step * 7919) % 400'000)));
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    ASSERT_TRUE(follower->running()) << follower->log();
    if (follower->log().contains("following")) ++after_load;
  }
  const std::string summary = "SELECT count(*), sum(v) FROM t";
  EXPECT_EQ(target.await(summary, app(summary)), app(summary));
}

TEST_F(Application, ItsWalStillResetsWhileTheTargetStalls) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)");
  const auto follower = follow();
  Sql blocker(target.url());
  blocker("BEGIN; LOCK t");
  app("UPDATE t SET v = 1");
  ASSERT_EQ(target.await("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 't'::regclass", "1"), "1");
  EXPECT_EQ(app("UPDATE t SET v = 2; PRAGMA wal_checkpoint(TRUNCATE)"), "0|0|0");
  blocker("COMMIT");
  EXPECT_TRUE(converges(*follower));
}

TEST_F(Application, NeverFindsALockOrALeftoverWalWhenItConnectsForEachRequest) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT);" + with_numbers(5000) + "INSERT INTO t SELECT i, 0 FROM n");
  app.close();
  const auto follower = follow();
  for (int step = 0; step < 600; ++step) {
    ASSERT_NO_THROW(app(fmt::format("PRAGMA busy_timeout = 0; UPDATE t SET n = n + 1 WHERE id = {}", 1 + (step * 7))));
    std::this_thread::sleep_for(std::chrono::microseconds{step % 5 * 500});
    app.close();
    ASSERT_FALSE(std::filesystem::exists(directory / "app.db-wal")) << step;
    std::this_thread::sleep_for(std::chrono::milliseconds{step % 3});
  }
  EXPECT_TRUE(converges(*follower));
}

TEST_F(Application, MaySwitchItsJournalModeAtAnyTime) {
  app("CREATE TABLE t(n INT)");
  const auto follower = follow();
  for (int step = 0; step < 300; ++step) {
    const std::string mode = step % 2 == 0 ? "delete" : "wal";
    app(fmt::format("PRAGMA busy_timeout = 0; INSERT INTO t VALUES ({})", step));
    std::this_thread::sleep_for(std::chrono::milliseconds{step % 4});
    ASSERT_EQ(app("PRAGMA journal_mode = " + mode), mode);
  }
  EXPECT_TRUE(converges(*follower));
}

TEST_F(Application, MayHoldAWalDatabaseExclusively) {
  app("PRAGMA locking_mode = EXCLUSIVE; CREATE TABLE t(n INT); INSERT INTO t VALUES (1)");
  const auto follower = follow();
  app("INSERT INTO t VALUES (2)");
  EXPECT_TRUE(converges(*follower));
}

TEST_F(Application, LosesNoLaterUpdateByWritingBetweenTheLoadsOfTwoTables) {
  app("PRAGMA journal_mode = delete; CREATE TABLE z(n INT)");
  constexpr int table_count = 30;
  for (int index = 0; index < table_count; ++index) {
    app(
        fmt::format("CREATE TABLE t{0}(id INTEGER PRIMARY KEY, n INT, pad TEXT); {1} INSERT INTO t{0} SELECT i, 0, "
                    "printf('%.400c', 'p') FROM n",
                    index, with_numbers(1500)));
  }
  const auto follower = start(command({"sync"}));
  while (follower->running() && !follower->log().contains("following")) {
    app("INSERT INTO z VALUES (1)");
    std::this_thread::sleep_for(std::chrono::milliseconds{40});
  }
  ASSERT_TRUE(succeeded(follower->stop()));
  for (int index = 0; index < table_count; ++index) app(fmt::format("UPDATE t{} SET n = 1 WHERE id = 1400", index));
  EXPECT_THAT(once({"--json"}).out, HasSubstr(fmt::format(R"("updated":{},)", table_count)));
}

TEST_F(Application, MayConnectForEachRequestDuringTheInitialSnapshot) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, pad TEXT);" + with_numbers(200'000) +
      "INSERT INTO t SELECT i, i, printf('%.100c', 'p') FROM n");
  app.close();
  const auto follower = start(command({"sync"}));
  for (int step = 0; !follower->log().contains("following"); ++step) {
    ASSERT_TRUE(follower->running()) << follower->log();
    app(fmt::format("UPDATE t SET n = -n WHERE id = {}", 1 + ((step * 7919) % 200'000)));
    app.close();
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  EXPECT_TRUE(wait_until([&] { return !std::filesystem::exists(directory / "app.db-wal"); }));
  const std::string summary = "SELECT count(*), sum(n) FROM t";
  EXPECT_EQ(target.await(summary, app(summary)), app(summary));
}

}  // namespace
}  // namespace rowtide::test

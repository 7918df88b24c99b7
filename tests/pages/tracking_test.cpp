// Following a SQLite file by its pages, with the background scan off unless a test is about it.
#include <fmt/core.h>
#include <sys/wait.h>

#include "support/mirror.hpp"
#include "support/random_writer.hpp"

namespace rowtide::test {
namespace {

class Pages : public MirrorTest {
 protected:
  void SetUp() override { configure("sync: {background_scan: false}"); }

  /// Starts the file with these pragmas, which only work before its first table.
  void create_with(const std::string& pragmas) {
    write_file(app.path(), "");
    app(pragmas + "; PRAGMA journal_mode = wal");
  }

  void fill(const std::string& shape = "(k INTEGER PRIMARY KEY, v TEXT)") {
    app("CREATE TABLE t" + shape + ";" + with_numbers(4000) +
        "INSERT INTO t(k, v) SELECT i, printf('%.80c', 'v') FROM n");
  }

  static std::size_t scans(const Process& follower) {
    const std::string log = follower.log();
    std::size_t count = 0;
    for (auto at = log.find("page scan"); at != std::string::npos; at = log.find("page scan", at + 1)) ++count;
    return count;
  }

  /// Writes to the file as SQLite never would. Another process does, since closing it here would drop `app`'s locks.
  void overwrite(const std::string& text, const std::string& with) {
    const Outcome outcome =
        Process(
            {"sh", "-c",
             R"(printf %s "$2" | dd of=app.db bs=1 conv=notrunc seek=$(grep -abo -m1 "$1" app.db | cut -d: -f1 | head -1))",
             "sh", text, with},
            directory.path())
            .wait();
    ASSERT_TRUE(succeeded(outcome));
  }
};

class Shapes : public Pages, public testing::WithParamInterface<const char*> {};

// A row that is changed behind SQLite's back shows which rows a pass reads.
TEST_P(Shapes, OnlyRowsOnWrittenPagesAreRead) {
  fill(GetParam());
  app("UPDATE t SET v = 'marked row' WHERE k = 1000; PRAGMA wal_checkpoint(TRUNCATE); UPDATE t SET v = 'x' WHERE k = "
      "3500");
  const auto follower = follow({"-v"});
  overwrite("marked row", "MARKED ROW");
  app("DELETE FROM t WHERE k + 0 BETWEEN 3000 AND 3400; UPDATE t SET v = 'y' WHERE k = 3999");
  EXPECT_EQ(target.await("SELECT count(*), max(v) FROM t", "3599|y"), "3599|y");
  EXPECT_EQ(target("SELECT count(*) FROM t WHERE v = 'marked row'"), "1");
  EXPECT_EQ(scans(*follower), 0) << follower->log();
  // A restart hashes every page.
  follower->stop();
  EXPECT_THAT(once({"--json"}).out, HasSubstr(R"("updated":1,)"));
}

INSTANTIATE_TEST_SUITE_P(
    Pages, Shapes,
    testing::Values("(k INTEGER PRIMARY KEY, v TEXT)", "(k TEXT PRIMARY KEY, v TEXT)",
                    "(k REAL PRIMARY KEY, v TEXT) WITHOUT ROWID",
                    "(v TEXT, k TEXT COLLATE NOCASE, p INT DEFAULT 1, PRIMARY KEY(p, k DESC)) WITHOUT ROWID"));

TEST_F(Pages, TheBackgroundScanDeliversWhatTheLogDidNotName) {
  configure("sync: {background_scan: true}");
  fill();
  app("UPDATE t SET v = 'marked row' WHERE k = 1000; PRAGMA wal_checkpoint(TRUNCATE); UPDATE t SET v = 'x' WHERE k = "
      "3500");
  const auto follower = follow();
  overwrite("marked row", "MARKED ROW");
  EXPECT_EQ(target.await("SELECT v FROM t WHERE k = 1000", "MARKED ROW"), "MARKED ROW");
  EXPECT_THAT(follower->log(), HasSubstr("the background scan found 1 page"));
}

TEST_F(Pages, AGenerationThatWasMissedIsMadeUpForByAScan) {
  fill();
  const auto follower = follow({"-v"});
  ::kill(follower->id(), SIGSTOP);
  // Every thread has stopped once the parent is told.
  ::waitpid(follower->id(), nullptr, WUNTRACED);
  app("UPDATE t SET v = 'lost' WHERE k = 5; PRAGMA wal_checkpoint(TRUNCATE); UPDATE t SET v = 'seen' WHERE k = 3000");
  ::kill(follower->id(), SIGCONT);
  EXPECT_TRUE(converges(*follower));
  EXPECT_TRUE(follower->logs("page scan"));
}

TEST_F(Pages, RowsThatComeBackOnTheSamePagesAreSeen) {
  fill();
  app("CREATE TABLE spare AS SELECT * FROM t");
  const auto follower = follow();
  for (int round = 0; round < 2; ++round) {
    app("DELETE FROM t");
    ASSERT_TRUE(converges(*follower));
    app("INSERT INTO t SELECT * FROM spare");
    ASSERT_TRUE(converges(*follower));
  }
}

TEST_F(Pages, ReservedBytesAreSkipped) {
  ASSERT_TRUE(succeeded(Process({"sqlite3", "app.db", ".filectrl reserve_bytes 32", "PRAGMA page_size = 512",
                                 "PRAGMA journal_mode = wal"},
                                directory.path())
                            .wait()));
  ASSERT_EQ(read_file(app.path()).at(20), 32);
  fill();
  app("UPDATE t SET v = printf('%.3000c', 'o') WHERE k % 100 = 0");
  const auto follower = follow({"-v"});
  app("UPDATE t SET v = substr(v, 2) || 'e' WHERE k = 700");
  EXPECT_TRUE(converges(*follower));
  EXPECT_THAT(follower->log(), Not(HasSubstr("all of its rows")));
}

TEST_F(Pages, TheAuditRemembersChangedPagesAcrossARestart) {
  configure("sync: {audit: 1h}\ntables: {t: {class: append_only, cursor: {column: k, kind: integer}}}");
  fill();
  const auto follower = follow();
  app("BEGIN; UPDATE t SET v = 'broken promise' WHERE k = 9; INSERT INTO t VALUES (5000, ''); COMMIT");
  ASSERT_EQ(target.await("SELECT count(*), min(v) FILTER (WHERE k = 9) = 'broken promise' FROM t", "4001|f"), "4001|f");
  follower->stop(SIGKILL);
  EXPECT_THAT(once({"--json"}).out, HasSubstr(R"("audit_finds":1)"));
}

class RandomWrites : public Pages, public testing::WithParamInterface<int> {};

TEST_P(RandomWrites, AreAllFoundAfterEveryPass) {
  constexpr std::array<const char*, 6> files{"PRAGMA page_size = 512; PRAGMA auto_vacuum = incremental",
                                             "PRAGMA page_size = 1024; PRAGMA auto_vacuum = full",
                                             "PRAGMA page_size = 4096",
                                             "PRAGMA page_size = 2048; PRAGMA encoding = 'UTF-16be'",
                                             "PRAGMA page_size = 65536",
                                             "PRAGMA page_size = 8192"};
  Random random(GetParam());
  create_with(files.at(static_cast<std::size_t>(GetParam() - 1) % files.size()));
  RandomWriter writer(app, random, 300);
  auto follower = follow({"-v"});
  for (int step = 0; step < 50; ++step) {
    // A follower that is frozen, or dead, misses whole generations of the log. It may hold a read lock meanwhile.
    const bool frozen = random.one_in(4);
    const bool restarted = random.one_in(15);
    if (frozen || restarted) ::kill(follower->id(), restarted ? SIGKILL : SIGSTOP);
    app("PRAGMA busy_timeout = 20");
    for (int acts = frozen ? 6 : 1 + random.below(3); acts > 0; --acts) {
      try {
        random.one_in(frozen ? 3 : 8) ? writer.maintain() : writer.act();
      } catch (const std::runtime_error& error) {
        ASSERT_THAT(error.what(), HasSubstr("locked"));
        app.close();
      }
    }
    ::kill(follower->id(), SIGCONT);
    app("PRAGMA busy_timeout = 1000");
    if (restarted) {
      follower->wait();
      follower = follow({"-v"});
    }
    ASSERT_TRUE(converges(*follower)) << "step " << step;
  }
  EXPECT_THAT(follower->log(), Not(HasSubstr("all of its rows")));
}

INSTANTIATE_TEST_SUITE_P(Pages, RandomWrites, seeds(5));

}  // namespace
}  // namespace rowtide::test

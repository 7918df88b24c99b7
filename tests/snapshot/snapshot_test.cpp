// Lock-free snapshots beside a writer in another process.
#include <fmt/core.h>

#include <map>

#include "change/hash.hpp"
#include "sources/sqlite/source_file.hpp"
#include "support/program.hpp"
#include "support/random.hpp"
#include "support/sqlite.hpp"

namespace rowtide::test {
namespace {

/// Before SQLite 3.50.2, this commits frames that have no salts or checksums.
constexpr const char* unchecksummed_commit = R"(
  PRAGMA cache_size = 5; BEGIN; UPDATE t SET n = -n WHERE id = 1; SAVEPOINT s;
  INSERT INTO t SELECT id + 5000, 0, pad FROM t; UPDATE t SET n = 2 WHERE id > 5300;
  ROLLBACK TO s; UPDATE t SET n = -n WHERE id > 1; COMMIT;
)";

/// For the sqlite3 shell. Each transaction keeps the sum of `n` at zero.
std::string generate_script(Random& random, int step_count) {
  const std::string open = ".open app.db\n.timeout 5000\nPRAGMA synchronous = off; PRAGMA cache_size = 5;\n";
  std::string script = open;
  for (int step = 0; step < step_count; ++step) {
    script += fmt::format(
        "BEGIN IMMEDIATE; UPDATE t SET n = n + {0}, pad = randomblob({1}) WHERE id = {2};"
        "UPDATE t SET pad = randomblob(200) WHERE id % {4} = 0; UPDATE t SET n = n - {0} WHERE id = {3}; {5};\n",
        random.below(1000), random.below(3000), 1 + random.below(500), 1 + random.below(500),
        random.one_in(10) ? 7 : 400, random.one_in(10) ? "ROLLBACK" : "COMMIT");
    if (random.one_in(20)) script += unchecksummed_commit;
    if (random.one_in(3)) script += open;
    if (!random.one_in(8)) continue;
    script += random.pick({"PRAGMA wal_checkpoint(PASSIVE)", "PRAGMA wal_checkpoint(RESTART)",
                           "PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA wal_autocheckpoint = 3",
                           "PRAGMA journal_size_limit = 0", "VACUUM", "PRAGMA journal_mode = delete",
                           "PRAGMA journal_mode = wal", "PRAGMA journal_mode = wal", "PRAGMA journal_mode = wal"}) +
              ";\n";
  }
  return script;
}

class RandomSnapshots : public ProgramTest, public testing::WithParamInterface<int> {};

TEST_P(RandomSnapshots, AreCommittedStatesAndNameEveryWrittenPage) {
  Sqlite(directory / "app.db")("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, pad BLOB);" + with_numbers(500) +
                               "INSERT INTO t SELECT i, 0, randomblob(200) FROM n");
  Random random(GetParam());
  write_file(directory / "script.sql", generate_script(random, 1500));
  sqlite::SourceFile file(directory / "app.db");
  file.get_tracker().start_polling();
  Process writer({"sqlite3", ":memory:", ".read script.sql"}, directory.path());

  std::map<sqlite::PageNumber, std::uint64_t> previous_hashes;
  sqlite::WrittenPages written_pages;
  int proved_count = 0;
  while (writer.running() && !HasFailure()) {
    file.read([&] {
      sqlite::merge_pages(written_pages, file.get_tracker().take_written_pages());
      EXPECT_EQ(file.database().integer("SELECT count(*) = 500 AND sum(n) = 0 FROM t"), 1);
      std::map<sqlite::PageNumber, std::uint64_t> hashes;
      // A rollback does not restore free pages, so only those in use are compared.
      for (sqlite::Statement pages(file.database(), "SELECT pageno FROM dbstat"); pages.step();) {
        const auto page = static_cast<sqlite::PageNumber>(pages.integer(0));
        hashes[page] = stable_hash(file.get_snapshot().read_page(page));
      }
      if (written_pages && !written_pages->empty()) ++proved_count;
      for (const auto& [page, hash] : hashes)
        EXPECT_TRUE(!written_pages || written_pages->contains(page) || previous_hashes[page] == hash) << page;
      previous_hashes = std::move(hashes);
      written_pages.emplace();
    });
  }
  EXPECT_GT(proved_count, 0);
}

INSTANTIATE_TEST_SUITE_P(Snapshots, RandomSnapshots, seeds(3));

class Snapshots : public ProgramTest {
 protected:
  /// Each call is a process, since closing a descriptor here would drop the locks of a connection in this one.
  void run_sqlite(const Words& commands) {
    Words words{"sqlite3", "app.db"};
    words.append_range(commands);
    Process(words, directory.path()).wait();
  }

  void SetUp() override {
    run_sqlite({"PRAGMA journal_mode = wal; CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, pad BLOB);" +
                with_numbers(2000) + "INSERT INTO t SELECT i, 1, zeroblob(500) FROM n"});
  }

  std::int64_t read_sum() {
    std::int64_t sum = 0;
    sqlite::SourceFile file(directory / "app.db");
    file.read([&] { sum = file.database().integer("SELECT sum(n) FROM t"); });
    return sum;
  }
};

TEST_F(Snapshots, ReadTheCommitsInTheWalOfACrashedWriter) {
  run_sqlite(
      {"UPDATE t SET n = 2 WHERE id = 1; PRAGMA cache_size = 5; BEGIN; UPDATE t SET n = 0", ".shell kill -9 $PPID"});
  ASSERT_GT(std::filesystem::file_size(directory / "app.db-wal"), 100'000);
  EXPECT_EQ(read_sum(), 2001);
  std::filesystem::remove(directory / "app.db-shm");
  EXPECT_EQ(read_sum(), 2001);
}

TEST_F(Snapshots, ReadCommittedFramesThatHaveNoChecksum) {
  write_file(
      directory / "script.sql",
      unchecksummed_commit + std::string(".shell touch committed; while [ -e script.sql ]; do sleep 0.1; done\n"));
  const Process writer({"sqlite3", "app.db", ".read script.sql"}, directory.path());
  ASSERT_TRUE(wait_until([&] { return std::filesystem::exists(directory / "committed"); }));
  EXPECT_EQ(read_sum(), -2000);
}

TEST_F(Snapshots, ConflictWithACheckpointThatTruncatesTheFile) {
  run_sqlite({"CREATE TABLE last(pad); INSERT INTO last SELECT pad FROM t; DELETE FROM t"});
  sqlite::SourceFile file(directory / "app.db");
  file.get_tracker().start_polling();
  int attempt_count = 0;
  file.read([&] {
    sqlite::Snapshot& snapshot = file.get_snapshot();
    const auto last_page = static_cast<sqlite::PageNumber>(snapshot.get_byte_count() / snapshot.get_page_size());
    if (attempt_count++ == 0) run_sqlite({"VACUUM", ".shell sleep 0.1"});
    snapshot.read_page(last_page);
  });
  EXPECT_GT(attempt_count, 1);
}

TEST_F(Snapshots, CountAWriteBesideAnOrphanedWalAsUnknown) {
  std::filesystem::copy(directory / "app.db", directory / "backup.db");
  run_sqlite(
      {"UPDATE t SET n = 2; PRAGMA wal_checkpoint(TRUNCATE); UPDATE t SET n = 3 WHERE id = 1", ".shell kill -9 $PPID"});
  sqlite::SourceFile file(directory / "app.db");
  file.read([&] { file.get_tracker().take_written_pages(); });
  Process({"sh", "-c", "cp backup.db app.db; rm app.db-wal app.db-shm"}, directory.path()).wait();
  file.read([&] { EXPECT_FALSE(file.get_tracker().take_written_pages()); });
}

TEST_F(Snapshots, RefuseADatabaseWithAHotJournal) {
  run_sqlite(
      {"PRAGMA journal_mode = delete; PRAGMA cache_size = 5; BEGIN; UPDATE t SET n = 0", ".shell kill -9 $PPID"});
  write_file(directory / "app.db-wal", "");
  EXPECT_THAT([&] { read_sum(); }, testing::ThrowsMessage<Error>(HasSubstr("a write was interrupted")));
  run_sqlite({"SELECT count(*) FROM t"});
  EXPECT_EQ(read_sum(), 2000);
}

TEST_F(Snapshots, TakeALockOnlyAfterConflictsAndThenRemoveTheWal) {
  int attempt_count = 0;
  {
    sqlite::SourceFile file(directory / "app.db");
    file.read([&] {
      ++attempt_count;
      run_sqlite({"UPDATE t SET n = n + 1"});
      const std::int64_t sum = file.database().integer("SELECT sum(n) FROM t");
      EXPECT_EQ(sum, 2000 * attempt_count);
    });
    EXPECT_GT(attempt_count, 1);
    EXPECT_TRUE(file.is_locked());
    EXPECT_TRUE(std::filesystem::exists(directory / "app.db-wal"));
  }
  EXPECT_FALSE(std::filesystem::exists(directory / "app.db-wal"));
  EXPECT_FALSE(std::filesystem::exists(directory / "app.db-shm"));
  EXPECT_EQ(read_sum(), 2000 * (attempt_count + 1));
}

}  // namespace
}  // namespace rowtide::test

// What rowtide stores is private, and is not misread by an older version.
#include "change/bytes.hpp"
#include "change/hash.hpp"
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;

class StoredState : public MirrorTest {
 protected:
  void SetUp() override { app("CREATE TABLE notes (id INTEGER PRIMARY KEY); INSERT INTO notes VALUES (1)"); }

  [[nodiscard]] Outcome write_events() const { return run({"sync", "--once", app.path(), "events.jsonl"}); }
  [[nodiscard]] fs::path state_file(const std::string& name) const {
    return fs::directory_iterator(directory / "state/rowtide")->path() / name;
  }
};

TEST_F(StoredState, OnlyItsOwnerHasAccess) {
  const Process follower({"sh", "-c", R"(umask 0; exec "$@")", "sh", get_build_directory() / "rowtide", "sync",
                          app.path(), "events.jsonl"},
                         directory.path());
  ASSERT_TRUE(follower.logs("following"));
  Words names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory / "state/rowtide")) {
    names.push_back(entry.path().filename());
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry.path();
  }
  EXPECT_THAT(names, testing::IsSupersetOf({"ledger.db", "ledger.db-wal", "checkpoint", "outbox", "lock"}));
}

TEST_F(StoredState, ANewerLedgerIsRefusedAndKept) {
  ASSERT_TRUE(mirrors());
  const fs::path ledger = state_file("ledger.db");
  EXPECT_EQ(Sqlite(ledger)("PRAGMA user_version; PRAGMA user_version = 2"), "1");
  EXPECT_TRUE(failed(once(), 1, {"ledger.db was written by a newer rowtide"}));
  EXPECT_EQ(Sqlite(ledger)("PRAGMA user_version"), "2");
}

TEST_F(StoredState, ANewerCheckpointIsRefusedAndKept) {
  ASSERT_TRUE(succeeded(write_events()));
  std::string body = read_file(state_file("checkpoint")).substr(sizeof(std::uint64_t));
  ++body.at(sizeof(std::uint32_t) - 1);
  std::string newer;
  put_int(newer, stable_hash(body));
  newer += body;
  write_file(state_file("checkpoint"), newer);
  EXPECT_TRUE(failed(write_events(), 1, {"checkpoint was written by a newer rowtide"}));
  EXPECT_EQ(read_file(state_file("checkpoint")), newer);
}

TEST_F(StoredState, NewerTablesInTheTargetAreRefused) {
  ASSERT_TRUE(mirrors());
  target("UPDATE rowtide.format SET version = version + 1");
  app("INSERT INTO notes VALUES (2)");
  for (const char* name : {"sync", "backfill", "migrate"})
    EXPECT_TRUE(failed(run(command({name})), 1, {"written by a newer rowtide"})) << name;
  EXPECT_EQ(target("SELECT count(*) FROM notes"), "1");
}

}  // namespace
}  // namespace rowtide::test

// A backlog of middling size comes by one SQL call, and the stream goes on from there.
#include <fmt/core.h>

#include "events/lines.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

class Fetch : public ReplicaTest {
 protected:
  // With no key, a row that came twice would show.
  void SetUp() override { source("CREATE TABLE t(n int, body text); ALTER TABLE t REPLICA IDENTITY FULL"); }
  static std::string insert(int megabytes) {
    return fmt::format("INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, {}) n", megabytes * 1000);
  }
};

TEST_F(Fetch, LeavesAnOpenTransactionToTheStream) {
  const Words to_file{"sync", "--once", "-v", source.url(), directory / "out.jsonl"};
  ASSERT_TRUE(replicates());
  ASSERT_TRUE(succeeded(run(to_file)));
  Sql other(source.url());
  source(insert(2));
  other("BEGIN; " + insert(6));
  const std::string end = source("INSERT INTO t VALUES (0) RETURNING pg_current_wal_insert_lsn()");
  EXPECT_THAT(run(to_file).log, HasSubstr("fetching"));
  EXPECT_EQ(
      source(
          "SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn > '" +
          end + "'"),
      "1");
  const auto follower = follow({"-v"});
  EXPECT_THAT(follower->log(), HasSubstr("fetching"));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "2001");
  other(insert(1) + "; COMMIT");
  EXPECT_TRUE(converges(source, target, *follower));
  ASSERT_TRUE(succeeded(run(to_file)));
  EXPECT_EQ(parse_lines(read_file(directory / "out.jsonl")).size(), 9001U);
}

TEST_F(Fetch, GivesWayToTheStreamIfTheServerHasNoRoom) {
  source(fmt::format("ALTER DATABASE {} SET temp_file_limit = 0", source.name()));
  ASSERT_TRUE(replicates());
  // Compressed in the log, but not in the result.
  source(insert(5) + "; INSERT INTO t SELECT n, repeat('x', 1000000) FROM generate_series(1, 70) n");
  const Outcome outcome = once({"-v"});
  EXPECT_TRUE(failed(outcome, 0, {"streaming the backlog instead"}));
  EXPECT_EQ(target("SELECT count(*), sum(length(body)) FROM t"), "5070|75000000");
}

}  // namespace
}  // namespace rowtide::test

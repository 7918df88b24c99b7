// Large values and wide rows.
#include <fmt/core.h>

#include "support/mirror.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

/// `pattern` for each number from 1 to `count`, with a comma in front.
std::string listed(int count, std::string_view pattern) {
  std::string list;
  for (int number = 1; number <= count; ++number) list += ", " + fmt::format(fmt::runtime(pattern), number);
  return list;
}

using SqliteSizes = MirrorTest;
using PostgresSizes = ReplicaTest;

TEST_F(SqliteSizes, AValueLargerThanEveryBufferIsCopiedAndChanged) {
  app("CREATE TABLE files (id INTEGER PRIMARY KEY, body BLOB); INSERT INTO files VALUES (1, zeroblob(40000000))");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT length(body) FROM files"), "40000000");
  app("UPDATE files SET body = CAST(printf('%.*c', 40000001, 'x') AS BLOB)");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT body = repeat('x', 40000001)::bytea FROM files"), "t");
}

TEST_F(SqliteSizes, ARowOverTheLimitIsRefusedByName) {
  app("CREATE TABLE files (id INTEGER PRIMARY KEY, body BLOB AS (zeroblob(500000001))); INSERT INTO files VALUES (7)");
  EXPECT_TRUE(failed(once(), 1, {"files: the row with the key 7", "500 MB", "body"}));
}

TEST_F(SqliteSizes, FifteenHundredColumnsAreCopiedChangedAndCompared) {
  app(fmt::format("CREATE TABLE wide (id INTEGER PRIMARY KEY{}); INSERT INTO wide VALUES (1{})",
                  listed(1499, "c{} TEXT"), listed(1499, "'{}'")));
  const std::string query = "SELECT id, c1, c750, c1499 FROM wide ORDER BY id";
  ASSERT_TRUE(succeeded(once()));
  app("UPDATE wide SET c1499 = 'new'; INSERT INTO wide (id, c750) VALUES (2, 'x')");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target(query), "1|1|750|new\n2||x|");
  app("DELETE FROM wide WHERE id = 2");
  std::filesystem::remove_all(directory / "state");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target(query), "1|1|750|new");
}

TEST_F(SqliteSizes, ARowThatExceedsAPageIsSetAsideWithAdvice) {
  app(
      fmt::format("CREATE TABLE wide (id INTEGER PRIMARY KEY{}); INSERT INTO wide VALUES (1{});"
                  "INSERT INTO wide (id, c1) VALUES (2, 2)",
                  listed(1499, "c{} INTEGER"), listed(1499, "{}")));
  EXPECT_TRUE(failed(once(), 1, {"wide: the target rejected the row 1"}));
  EXPECT_EQ(target("SELECT id FROM wide"), "2");
  EXPECT_THAT(target("SELECT error_message FROM rowtide.quarantine"), HasSubstr("in one page. Leave some columns out"));
}

TEST_F(SqliteSizes, TooManyColumnsAreRefused) {
  app(fmt::format("CREATE TABLE wide (id INTEGER PRIMARY KEY{})", listed(1590, "c{} TEXT")));
  EXPECT_TRUE(failed(once(), 1, {"wide has 1591 columns, and the limit is 1590"}));
}

TEST_F(PostgresSizes, AValueLargerThanEveryBufferIsCopiedAndChanged) {
  source("CREATE TABLE files (id int PRIMARY KEY, body text); INSERT INTO files VALUES (1, repeat('x', 40000000))");
  ASSERT_TRUE(replicates());
  source("UPDATE files SET body = body || 'y'");
  EXPECT_TRUE(streams());
}

TEST_F(PostgresSizes, FifteenHundredColumnsAreCopiedAndChanged) {
  source(fmt::format("CREATE TABLE wide (id int PRIMARY KEY{}); INSERT INTO wide SELECT generate_series(1, 60){}",
                     listed(1499, "c{} int"), listed(1499, "{}")));
  ASSERT_TRUE(replicates());
  source("UPDATE wide SET c1499 = id");
  ASSERT_TRUE(streams());
  source("UPDATE wide SET c1 = 0 WHERE id = 1; DELETE FROM wide WHERE id = 2");
  EXPECT_TRUE(streams());
}

}  // namespace
}  // namespace rowtide::test

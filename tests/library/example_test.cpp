// The library as a user meets it: installed, found by CMake and linked into the example.
#include <gtest/gtest.h>

#include "support/postgres.hpp"
#include "support/process.hpp"

namespace rowtide::test {
namespace {

TEST(Example, BuildsAgainstTheInstalledLibraryAndPrintsCommittedChanges) {
  const TemporaryDirectory scratch;
  const std::vector<Words> steps{
      {"cmake", "--install", get_build_directory(), "--component", "library", "--prefix", scratch / "prefix"},
      {"cmake", "-G", "Ninja", "-S", project_root() / "examples/print_changes", "-B", "build",
       "-DCMAKE_PREFIX_PATH=" + (scratch / "prefix").string(), std::string("-DCMAKE_CXX_FLAGS=") + ROWTIDE_CXX_FLAGS},
      {"cmake", "--build", "build"}};
  for (const Words& step : steps) {
    const Outcome outcome = Process(step, scratch.path()).wait();
    ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.log;
  }

  Postgres source;
  source("CREATE TABLE stock (shop text, item int, note text, PRIMARY KEY (shop, item))");
  source("CREATE PUBLICATION everything FOR ALL TABLES");
  const Process example({scratch / "build/print_changes", source.url(), "everything"}, scratch.path());
  ASSERT_TRUE(example.logs("listening")) << example.log();
  // The rows that are rolled back are enough to be streamed, with the memory that scripts/test gives the server.
  source(
      "BEGIN; INSERT INTO stock VALUES ('north', 1); SAVEPOINT bulk;"
      "INSERT INTO stock SELECT 'south', generate_series(1, 5000); ROLLBACK TO bulk;"
      "UPDATE stock SET item = 2; COMMIT");
  source("DELETE FROM stock; TRUNCATE stock");

  const std::string expected =
      "Insert stock shop=north item=1\nUpdate stock shop=north item=1\nCommit\n"
      "Delete stock shop=north item=2\nTruncate stock\nCommit\n";
  EXPECT_TRUE(wait_until([&] { return example.out() == expected; })) << example.out() << example.log();
}

}  // namespace
}  // namespace rowtide::test

#include <fmt/core.h>

#include "faults/proxy.hpp"
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

class RoundTrips : public MirrorTest {
 protected:
  [[nodiscard]] std::string target_address() const override { return proxy.url(target); }

  void add_tables(int first, int end) {
    for (int table = first; table < end; ++table)
      app(fmt::format("CREATE TABLE t{0}(id INTEGER PRIMARY KEY, n INT); INSERT INTO t{0} VALUES (1, 0)", table));
  }

  int of(const Words& words) {
    const int before = proxy.round_trips();
    EXPECT_TRUE(succeeded(run(command(words))));
    return proxy.round_trips() - before;
  }

  int of_a_pass() {
    app("UPDATE t0 SET n = n + 1");
    return of({"sync", "--once"});
  }

  Proxy proxy;
};

TEST_F(RoundTrips, DoNotGrowWithTheTablesThatAreUnchanged) {
  add_tables(0, 2);
  ASSERT_TRUE(mirrors());
  const int few = of_a_pass();
  add_tables(2, 80);
  ASSERT_TRUE(mirrors());
  EXPECT_GT(few, 0);
  EXPECT_EQ(of_a_pass(), few);
}

TEST_F(RoundTrips, AreSharedBySmallTables) {
  add_tables(0, 150);
  EXPECT_LT(of({"backfill"}), 75);
  EXPECT_LT(of({"doctor"}), 75);
  EXPECT_EQ(difference(app, target), "");
}

TEST_F(MirrorTest, ARowThatIsRefusedAmongSmallTablesSparesTheOthers) {
  app(R"(CREATE TABLE a(id INTEGER PRIMARY KEY); CREATE TABLE b(id INTEGER PRIMARY KEY, v); CREATE TABLE c(id INTEGER PRIMARY KEY);
         INSERT INTO a VALUES (1); INSERT INTO b VALUES (1, '10'), (2, 'no'); INSERT INTO c VALUES (1))");
  // rowtide finds the one misfit, and only the server the other.
  for (const std::string type : {"integer", "oid"}) {
    configure(fmt::format("tables: {{b: {{types: {{v: {}}}}}}}", type));
    EXPECT_TRUE(failed(once({"--schema", type}), 1, {"1 row in quarantine"}));
    EXPECT_EQ(target(fmt::format(R"(SELECT a.id, v, c.id FROM "{0}".a, "{0}".b, "{0}".c)", type)), "1|10|1");
  }
}

}  // namespace
}  // namespace rowtide::test

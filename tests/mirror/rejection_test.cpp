// Rows from SQLite that the target rejects.
#include <fmt/core.h>

#include "operate/monitoring.hpp"
#include "support/mirror.hpp"
#include "support/random.hpp"

namespace rowtide::test {
namespace {

class Rejection : public MirrorTest {
 protected:
  std::string get_reason(const std::string& key) {
    return target(fmt::format("SELECT error_message FROM rowtide.quarantine WHERE row_key = '{}'", key));
  }
};

TEST_F(Rejection, OfAnUpdateKeepsTheLastGoodRow) {
  configure("tables: {t: {types: {address: inet}}}");
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, address TEXT); INSERT INTO t VALUES (1, '192.0.2.1'), (2, '192.0.2.2')");
  ASSERT_TRUE(mirrors());
  app("UPDATE t SET address = 'bad' WHERE id = 1");
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_TRUE(failed(once(), 1, {"1 row in quarantine"}));
  EXPECT_EQ(target("SELECT address FROM t WHERE id = 1"), "192.0.2.1");
  EXPECT_EQ(run(command({"verify"})).status, 1);
}

TEST_F(Rejection, NamesTheColumnTheValueAndTheFixAndIsLoggedOnce) {
  app(R"(CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, code TEXT, address TEXT, score INT);
         INSERT INTO t VALUES (1, -5, 'a', NULL, 0), (2, 1, NULL, NULL, 0), (3, 1, 'long', NULL, 0), (4, 1, 'b', 'bad', 0),
                              (5, 1, 'c', NULL, 0), (6, 1, 'c', NULL, 0), (7, 1, 'd', NULL, 11))");
  target(R"(CREATE DOMAIN score AS int CHECK (VALUE < 10);
            CREATE TABLE t(id int PRIMARY KEY, n int CHECK (n > 0), code varchar(3) NOT NULL UNIQUE, address inet, score score))");
  const auto follower = follow();
  using testing::ContainsRegex;
  EXPECT_THAT(get_reason("1"), ContainsRegex("t_n_check\": n = '-5'. Correct the row"));
  EXPECT_THAT(get_reason("2"), ContainsRegex("code = NULL. Give the column a value"));
  EXPECT_THAT(get_reason("3"), ContainsRegex("code .*'long'. Correct the value"));
  EXPECT_THAT(get_reason("4"), ContainsRegex("address .*\"bad\". Correct the value"));
  EXPECT_THAT(get_reason("6"), ContainsRegex(R"(\(code\)=\(c\).*Correct the row)"));
  EXPECT_THAT(get_reason("7"), ContainsRegex("score = '11'"));
  app("INSERT INTO t VALUES (8, -6, 'e', NULL, 0)");
  ASSERT_EQ(target.await("SELECT count(*) FROM rowtide.quarantine", "7"), "7");
  const std::string log = follower->log();
  EXPECT_THAT(log, HasSubstr("n = '-5'"));
  EXPECT_EQ(log.find("t_n_check"), log.rfind("t_n_check"));
}

TEST_F(Rejection, ListsCausesBeforeTheRowsThatDependOnThem) {
  constexpr const char* tables = R"(
    CREATE TABLE parent(id int PRIMARY KEY, n int);
    CREATE TABLE child(id int PRIMARY KEY, parent int REFERENCES parent);
    CREATE TABLE a_grandchild(id int PRIMARY KEY, child int REFERENCES child);)";
  app(tables + std::string("INSERT INTO parent VALUES (1, 'bad'); INSERT INTO child VALUES (10, 1), (11, 404);"
                           "INSERT INTO a_grandchild VALUES (20, 10)"));
  target(tables);
  ASSERT_EQ(once().status, 1);
  std::string listed;
  const Json result = result_of(run(command({"quarantine", "list", "--json"})));
  for (const Json& row : result["rows"])
    listed += fmt::format("{}{} ", row["key"].get<std::string>(), row["dependent"].get<bool>() ? "*" : "");
  EXPECT_EQ(listed, "11 1 20* 10* ");
  EXPECT_THAT(get_reason("10"), testing::StartsWith("depends on the quarantined row 1 of parent"));
}

TEST_F(Rejection, OfEveryRowOfManyTablesEndsTheRun) {
  for (int index = 0; index < 12; ++index) {
    app(fmt::format("CREATE TABLE t{0}(id INTEGER PRIMARY KEY); INSERT INTO t{0} VALUES (-1)", index));
    target(fmt::format("CREATE TABLE t{}(id int PRIMARY KEY CHECK (id > 0))", index));
  }
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_TRUE(failed(once(), 1, {"12 rows in quarantine"}));
}

TEST_F(Rejection, OfAnOrphanSparesForwardReferencesAndCycles) {
  constexpr const char* table = "CREATE TABLE t(id int PRIMARY KEY, next int REFERENCES t);";
  app(table + with_numbers(3000) +
      "INSERT INTO t SELECT i, i % 3000 + 1 FROM n UNION ALL VALUES (4000, 4001), (4001, 404404)");
  target(table);
  EXPECT_TRUE(failed(once(), 1, {"2 rows in quarantine"}));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "3000");
}

TEST_F(Rejection, OfADuplicateSparesAnExchangeOfOtherValues) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'c'), (3, 'd'), (4, 'b'), "
      "(5, 'e')");
  target("CREATE TABLE t(id int PRIMARY KEY, v text UNIQUE)");
  ASSERT_TRUE(mirrors());
  app("UPDATE t SET v = substr('bddac', id, 1)");
  EXPECT_TRUE(failed(once(), 1, {"2 rows in quarantine"}));
  EXPECT_EQ(target("SELECT string_agg(v, '' ORDER BY id) FROM t"), "bcdae");
}

TEST_F(Rejection, OfAKeyThatIsTooLargeForAnIndex) {
  app("CREATE TABLE t(k TEXT PRIMARY KEY, v INT) WITHOUT ROWID; INSERT INTO t VALUES ('a', 1), (hex(randomblob(2000)), "
      "2), (hex(randomblob(9000)), 3), (printf('%.3000c', 'z'), 4)");
  EXPECT_TRUE(failed(once(), 1, {"2 rows in quarantine"}));
  app("INSERT INTO t VALUES (hex(randomblob(2000)), 5), ('b', 6)");
  EXPECT_TRUE(failed(once(), 1, {"3 rows in quarantine"}));
  EXPECT_EQ(target("SELECT array_agg(v ORDER BY v) FROM t"), "{1,4,6}");
  EXPECT_EQ(target("SELECT count(*) FROM rowtide.quarantine WHERE error_message LIKE '%k = ''%Shorten%'"), "3");
}

class RandomRejections : public MirrorTest, public testing::WithParamInterface<int> {};

TEST_P(RandomRejections, AreExactlyTheInvalidRowsAtAnyDensity) {
  Random random(GetParam());
  std::string rows;
  for (int id = 0, period = 1; id < 3000; ++id) {
    if (id % 500 == 0) period = 1 + random.below(random.one_in(2) ? 4 : 400);
    rows += fmt::format("{}({}, {}, '{}')", id == 0 ? "" : ", ", id, random.one_in(period) ? -1 : 1,
                        random.one_in(2 * period) ? "bad" : "::1");
  }
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, address TEXT); INSERT INTO t VALUES " + rows);
  target("CREATE TABLE t(id int PRIMARY KEY, n int CHECK (n > 0), address inet)");
  const Outcome outcome = once({"--json"});
  const std::string is_valid = "n > 0 AND address <> 'bad'";
  EXPECT_THAT(outcome.out,
              HasSubstr(fmt::format(R"("inserted":{},)", app("SELECT count(*) FROM t WHERE " + is_valid))));
  EXPECT_EQ(target("SELECT count(*), sum(id) FROM t"), app("SELECT count(*), sum(id) FROM t WHERE " + is_valid));
  EXPECT_EQ(target("SELECT count(*), sum(row_key::int) FROM rowtide.quarantine"),
            app(fmt::format("SELECT count(*), sum(id) FROM t WHERE NOT ({})", is_valid)));
}

INSTANTIATE_TEST_SUITE_P(Rejection, RandomRejections, seeds(3));

}  // namespace
}  // namespace rowtide::test

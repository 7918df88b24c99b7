// Values and types that session settings, batch sizes or missing objects could change or reject.
#include <map>
#include <utility>

#include "support/random.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

class BatchSize : public ProgramTest, public testing::WithParamInterface<int> {};

/// The target rejects some values in the client, some when it parses them, and some by a constraint.
std::string generate_change(Random& random) {
  const std::string table = random.pick({"keyed", "keyless"});
  const int id = random.below(12);
  const std::string assignment =
      random.pick({"tags = '{abc}'", "tags = '{abcdefgh}'", "tags = NULL", "bits = '101'", "bits = '1111100'",
                   "bits = NULL", "n = 1", "n = 70000", "n = -1", "n = 2"});
  return random.pick(
      {fmt::format("INSERT INTO {}(id, n) VALUES ({}, {}) ON CONFLICT DO NOTHING", table, id,
                   random.pick({"0", "0", "-1"})),
       fmt::format("UPDATE {} SET {} WHERE id = {}", table, assignment, id),
       fmt::format("UPDATE {} SET {} WHERE id = {}", table, assignment, id),
       fmt::format("UPDATE {0} SET id = {1} WHERE id = {2} AND NOT EXISTS (SELECT FROM {0} WHERE id = {1})", table,
                   random.below(12), id),
       fmt::format("DELETE FROM {} WHERE id = {} AND {}", table, id, random.one_in(2))});
}

TEST_P(BatchSize, DoesNotChangeTheTablesOrTheQuarantine) {
  constexpr int change_count = 150;
  std::map<int, std::string> results;
  for (const int batch_size : {1, 47, 48, 5000}) {
    Postgres source;
    Postgres target;
    source(
        "CREATE TABLE keyed(id int PRIMARY KEY, tags text[], bits varbit, n int); CREATE TABLE keyless(LIKE keyed); "
        "ALTER TABLE keyless REPLICA IDENTITY FULL; CREATE TABLE progress(step int PRIMARY KEY)");
    target(
        "CREATE TABLE keyed(id int PRIMARY KEY, tags varchar(3)[], bits bit(3), n smallint CHECK (n >= 0)); "
        "CREATE TABLE keyless(LIKE keyed INCLUDING CONSTRAINTS)");
    const auto follower = start({"sync", source.url(), target.url()});
    ASSERT_TRUE(follower->logs("following"));
    Random random(GetParam());
    std::string batch;
    for (int step = 1; step <= change_count; ++step) {
      batch += generate_change(random) + "; ";
      if (step % batch_size != 0 && step != change_count) continue;
      source(fmt::format("{}INSERT INTO progress VALUES ({})", std::exchange(batch, ""), step));
      ASSERT_EQ(target.await("SELECT max(step) FROM progress", std::to_string(step)), std::to_string(step))
          << follower->log();
    }
    results[batch_size] = target(
        "SELECT 'keyed', r::text FROM keyed r UNION ALL SELECT 'keyless', r::text FROM keyless r UNION ALL "
        "SELECT 'quarantine ' || table_name, concat_ws(' ', row_data ->> 'id', row_data ->> 'bits', row_data ->> 'n') "
        "FROM rowtide.quarantine ORDER BY 1, 2");
  }
  EXPECT_THAT(results[1], testing::AllOf(HasSubstr("quarantine keyed"), HasSubstr("quarantine keyless")));
  for (const auto& [batch_size, result] : results) EXPECT_EQ(result, results[1]) << "batch size " << batch_size;
}

INSTANTIATE_TEST_SUITE_P(Values, BatchSize, seeds(2));

class ExactValues : public ReplicaTest {};

class InsertBatch : public ReplicaTest, public testing::WithParamInterface<int> {};

TEST_P(InsertBatch, QuarantinesValuesThatAnExplicitCastWouldTruncate) {
  source("CREATE TABLE t(id int PRIMARY KEY, tags text[], bits varbit)");
  target("CREATE TABLE t(id int PRIMARY KEY, tags varchar(3)[], bits bit(3))");
  ASSERT_TRUE(replicates());
  for (const char* values : {"n, '{abcdefgh}', '101'", "-n, '{abc}', '1111100'"}) {
    source(
        fmt::format("INSERT INTO t SELECT n, '{{abc}}', '101' FROM generate_series(2, {}) n ON CONFLICT DO NOTHING; "
                    "INSERT INTO t SELECT {} FROM (VALUES (1)) v(n)",
                    GetParam(), values));
    ASSERT_TRUE(failed(once(), 1, {"quarantine"}));
  }
  EXPECT_EQ(target("SELECT row_key FROM rowtide.quarantine ORDER BY row_key::int"), "-1\n1");
  EXPECT_EQ(target("SELECT count(*) FROM t"), std::to_string(GetParam() - 1));
}

INSTANTIATE_TEST_SUITE_P(Values, InsertBatch, testing::Values(1, 47, 48, 5000));

TEST_F(ExactValues, DoNotDependOnTheSettingsOfEitherDatabase) {
  // The server finds the locale through LOCPATH, so the machine needs none installed.
  const TemporaryDirectory locales;
  std::filesystem::permissions(locales.path(), std::filesystem::perms::all);
  ASSERT_TRUE(succeeded(
      Process({"localedef", "-i", "es_AR", "-f", "UTF-8", locales / "es_AR.UTF-8"}, directory.path()).wait()));
  ASSERT_EQ(::setenv("LOCPATH", locales.path().c_str(), 1), 0);  // NOLINT(concurrency-mt-unsafe): the only thread.
  Server server(Words{});
  ::unsetenv("LOCPATH");  // NOLINT(concurrency-mt-unsafe)
  Postgres localized(server);
  const std::string insert = "INSERT INTO t VALUES ({}, 12.50::numeric, ARRAY['a', NULL], 'a<b/>', 'pg_class')";
  localized("CREATE TABLE t(id int PRIMARY KEY, price money, tags text[], fragment xml, name regclass)");
  localized(fmt::format(
      "ALTER DATABASE {0} SET lc_monetary = 'es_AR.UTF-8'; ALTER DATABASE {0} SET quote_all_identifiers = on",
      localized.name()));
  target(fmt::format("ALTER DATABASE {0} SET array_nulls = off; ALTER DATABASE {0} SET xmloption = document",
                     target.name()));
  for (const int id : {1, 2}) {
    localized(fmt::format(fmt::runtime(insert), id));
    ASSERT_TRUE(succeeded(run({"sync", "--once", localized.url(), target.url()})));
  }
  EXPECT_EQ(target("SELECT DISTINCT price::numeric, tags[2] IS NULL, fragment::text, count(*) OVER () FROM t"),
            "12.50|t|a<b/>|2");
}

TEST_F(ExactValues, RowSecurityInTheTargetIsAnErrorAndNoSkippedDelete) {
  give_up_superuser();
  source("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  ASSERT_TRUE(replicates());
  target("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; RESET ROLE");
  source("DELETE FROM t");
  EXPECT_TRUE(failed(once(), 1, {"row-level security"}));
  target("ALTER ROLE " + role + " BYPASSRLS");
  EXPECT_TRUE(replicates());
}

TEST_F(ExactValues, UnresolvedObjectReferenceQuarantinesOnlyItsRow) {
  source(
      "CREATE TABLE t(id int PRIMARY KEY, relation regclass, function regproc); CREATE VIEW v AS SELECT 1; "
      "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'; INSERT INTO t VALUES (1, 'v', NULL), (2, 't', "
      "NULL)");
  ASSERT_TRUE(failed(once(), 1, {"quarantine"}));
  const auto follower = follow();
  source("INSERT INTO t VALUES (3, NULL, 'f'), (4, 'v', NULL), (5, 't', 'now')");
  EXPECT_EQ(target.await("SELECT id FROM t ORDER BY id", "2\n5"), "2\n5") << follower->log();
  EXPECT_EQ(target("SELECT row_key FROM rowtide.quarantine ORDER BY 1"), "1\n3\n4");
}

TEST_F(ExactValues, InvalidBytesOfASqlAsciiSourceAreEscaped) {
  const std::string name = source.name() + "_ascii";
  source(fmt::format("CREATE DATABASE {} ENCODING 'SQL_ASCII' TEMPLATE template0", name));
  Sql ascii(Server::shared().url(name));
  ascii("CREATE TABLE t(id int PRIMARY KEY, body text, tags text[], document json)");
  for (const int id : {1, 2}) {
    ascii(fmt::format(
        R"(INSERT INTO t SELECT {}, v, ARRAY[v], to_json(v) FROM convert_from('\x636166e9', 'SQL_ASCII') v)", id));
    ASSERT_TRUE(succeeded(run({"sync", "--once", ascii.url(), target.url()})));
  }
  EXPECT_EQ(target("SELECT body, tags[1], document #>> '{}', count(*) FROM t GROUP BY 1, 2, 3"),
            R"(caf\xe9|caf\xe9|caf\xe9|2)");
  EXPECT_TRUE(succeeded(run({"detach", ascii.url()})));
}

/// A schema with rows, and a later change.
class Dependency : public ReplicaTest, public testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(Dependency, DoesNotStopThePipeline) {
  source(GetParam().first);
  ASSERT_TRUE(replicates());
  source(GetParam().second);
  EXPECT_TRUE(replicates());
}

constexpr const char* extension_key =
    "CREATE SCHEMA extensions; CREATE EXTENSION ltree SCHEMA extensions; CREATE TABLE t(path extensions.ltree PRIMARY "
    "KEY, n int); "
    "INSERT INTO t SELECT ('x.' || n)::extensions.ltree, n FROM generate_series(1, 100) n";

INSTANTIATE_TEST_SUITE_P(
    Values, Dependency,
    testing::Values(
        std::pair{extension_key, "UPDATE t SET n = 0 WHERE n = 1; DELETE FROM t WHERE n = 2"},
        std::pair{extension_key, "UPDATE t SET n = 0"},
        std::pair{extension_key, "ALTER TABLE t ALTER n TYPE int USING n + 1"},
        std::pair{"CREATE TYPE span AS RANGE (subtype = float8); CREATE TYPE days AS RANGE (subtype = date, "
                  "multirange_type_name = calendar); "
                  "CREATE TABLE t(id int PRIMARY KEY, s span_multirange, c calendar[]); INSERT INTO t VALUES (1, "
                  "'{[1,2),[3,4)}')",
                  R"(UPDATE t SET c = '{"{[2020-01-01,2020-02-01)}"}')"},
        std::pair{"CREATE EXTENSION earthdistance CASCADE; CREATE TABLE t(id int PRIMARY KEY, x float8); "
                  "CREATE INDEX ON t USING gist (ll_to_earth(x, x)); INSERT INTO t VALUES (1, 1)",
                  "UPDATE t SET x = 2"},
        std::pair{"CREATE EXTENSION pgcrypto; CREATE TABLE t(id int PRIMARY KEY, body text, "
                  "checksum bytea GENERATED ALWAYS AS (digest(body, 'sha1')) STORED); INSERT INTO t VALUES (1, 'a')",
                  "UPDATE t SET body = 'b'"},
        std::pair{"CREATE TABLE t(id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED); INSERT "
                  "INTO t VALUES (1, 1)",
                  "ALTER TABLE t DROP twice; ALTER TABLE t ALTER n TYPE bigint; "
                  "ALTER TABLE t ADD twice bigint GENERATED ALWAYS AS (n * 2) STORED; INSERT INTO t VALUES (2, "
                  "5000000000)"}));

TEST_F(ExactValues, UsersPublicationKeepsGeneratedColumns) {
  source(
      "CREATE TABLE t(id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED); INSERT INTO t VALUES (1); "
      "CREATE PUBLICATION mine FOR ALL TABLES");
  ASSERT_TRUE(replicates({"--publication", "mine"}));
  source("INSERT INTO t VALUES (2)");
  EXPECT_TRUE(replicates({"--publication", "mine"}));
}

}  // namespace
}  // namespace rowtide::test

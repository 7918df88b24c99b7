// What the configuration does to rows and columns.
#include <fmt/core.h>

#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

class Rules : public MirrorTest {
 protected:
  Rules() {
    app("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, n INT, at DATETIME, token TEXT); INSERT INTO t VALUES "
        "(1, 'Ann', 9, '2026-01-01 23:30:00-02:00', 'hush-1'), (2, 'bob', 10, '2026-01-02T00:30:00+02:00', 'hush-2'),"
        "(3, NULL, NULL, NULL, 'hush-3'), (4, 'añn', 11, '2026-01-03', 'hush-4')");
  }

  void copy_with(const std::string& rules) {
    configure("tables: {t: {" + rules + "}}");
    EXPECT_TRUE(succeeded(once())) << rules;
  }
  std::string ids() { return target("SELECT string_agg(id::text, '' ORDER BY id) FROM t"); }
};

TEST_F(Rules, EachFilterTakesEffectOnTheRowsAlreadyCopied) {
  const std::vector<std::pair<std::string, std::string>> cases{{"name, op: eq, value: bob", "2"},
                                                               {"name, op: ne, value: bob", "134"},
                                                               {"n, op: lt, value: 10", "1"},
                                                               {"n, op: lte, value: 10", "12"},
                                                               {"n, op: gt, value: 9.5", "24"},
                                                               {"at, op: gte, value: 2026-01-02", "14"},
                                                               {"name, op: like, value: 'a_N%'", "14"},
                                                               {"n, op: in, value: [9, 11]", "14"},
                                                               {"n, op: not_in, value: [9, 11]", "23"},
                                                               {"n, op: is_null", "3"},
                                                               {"n, op: not_null", "124"}};
  for (const auto& [filter, expected] : cases) {
    copy_with("class: append_only, cursor: {column: id, kind: integer}, filters: [{column: " + filter + "}]");
    EXPECT_EQ(ids(), expected) << filter;
  }
}

TEST_F(Rules, ABoundThatIsNoNumberOrTimeIsRefused) {
  configure("defaults: {filters: [{column: n, op: lt, value: '1,000'}]}");
  EXPECT_TRUE(failed(once(), 2, {"t.n compares it with `1,000`"}));
  configure("defaults: {filters: [{column: at, op: gt, value: 13/02/2026}]}");
  EXPECT_TRUE(failed(once(), 2, {"t.at compares it with `13/02/2026`"}));
}

TEST_F(Rules, RowsEnterAndLeaveAFilter) {
  copy_with("filters: [{column: n, op: gte, value: 10}]");
  app("UPDATE t SET n = 19 - n WHERE id < 3");
  EXPECT_THAT(once().out, HasSubstr("1 row inserted, 0 updated, 1 deleted"));
  EXPECT_EQ(ids(), "14");
}

TEST_F(Rules, TheWindowComparesInstantsAndKeepsNull) {
  const std::string window = "defaults: {since: 2026-01-02T00:00:00Z, until: 2026-01-03}\n";
  configure(window + "tables: {t: {time_column: at}}");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(ids(), "13");
  configure(window + "tables: {t: {time_column: at, ignore_global_filters: true}}");
  EXPECT_TRUE(mirrors());
}

TEST_F(Rules, AnExcludedValueIsNowhere) {
  target("CREATE TABLE t(id bigint PRIMARY KEY, name text, n int CHECK (n < 11), at timestamptz)");
  configure("defaults: {exclude_columns: [token], filters: [{column: token, op: not_null}]}");
  const Outcome outcome = once({"-v"});
  EXPECT_TRUE(failed(outcome, 1, {"1 row in quarantine"}));
  std::string everything = outcome.log + outcome.out +
                           target("SELECT schema_to_xml(s, true, true, '') FROM unnest('{public,rowtide}'::name[]) s");
  EXPECT_THAT(everything, HasSubstr("añn"));
  for (const auto& file : std::filesystem::recursive_directory_iterator(directory / "state")) {
    if (file.is_regular_file()) everything += read_file(file.path());
  }
  EXPECT_EQ(everything.find("hush"), std::string::npos);
}

TEST_F(Rules, ColumnListsTakeEffectOnTheRowsAlreadyCopied) {
  copy_with("deletes: keep");
  app("DELETE FROM t WHERE id = 4");
  copy_with("deletes: keep, include_columns: [id, name, token], exclude_columns: [token]");
  EXPECT_EQ(target("SELECT jsonb_strip_nulls(to_jsonb(t)) FROM t WHERE id IN (1, 4) ORDER BY id"),
            "{\"id\": 1, \"name\": \"Ann\"}\n{\"id\": 4, \"name\": \"añn\"}");
  copy_with("deletes: keep");
  EXPECT_EQ(target("SELECT string_agg(token, ' ' ORDER BY id) FROM t"), "hush-1 hush-2 hush-3");
}

TEST_F(Rules, ExtraFieldsFillTheirPlaceholders) {
  configure(R"(
source: {instance: east}
defaults:
  extra_fields: {seen: "${now}", origin: overruled, shard: {value: 7, type: BIGINT}}
tables:
  t: {extra_fields: {origin: "${source.instance}/${table}/${row.name}@${row.at}", home: "${env:XDG_STATE_HOME}${env:NO_SUCH}"}}
)");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT origin, shard + 1, now() - seen < '1h' FROM t WHERE id IN (1, 3) ORDER BY id"),
            "east/t/Ann@2026-01-02T01:30:00Z|8|t\neast/t/@|8|t");
  EXPECT_EQ(target("SELECT DISTINCT home FROM t"), (directory / "state").string());
  EXPECT_THAT(once().out, HasSubstr("0 rows inserted, 0 updated, 0 deleted"));
}

TEST_F(Rules, KeptRowsOutliveDeletesFiltersAndRebuilds) {
  copy_with("deletes: keep");
  app("DELETE FROM t WHERE id = 1");
  copy_with("deletes: keep, filters: [{column: id, op: ne, value: 2}]");
  std::filesystem::remove_all(directory / "state");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(ids(), "1234");
}

TEST_F(Rules, AMarkComesAndGoesWithItsRow) {
  copy_with("deletes: mark");
  app("DELETE FROM t WHERE id = 3");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT id, token FROM t WHERE _deleted_at IS NOT NULL"), "3|hush-3");
  app("INSERT INTO t(id, token) VALUES (3, 'hush-3')");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT count(*), count(_deleted_at) FROM t"), "4|0");
}

TEST_F(Rules, TypesPinColumnsAndReadNumbersAsTimes) {
  app("CREATE TABLE e(id INTEGER PRIMARY KEY, s, ms, us, ns, j, small);"
      "INSERT INTO e VALUES (1, 86400, 86400000, 86400000000, 86400000000000, 2440588.5, 1), (2, 0, 0, 0, 0, NULL, "
      "'x')");
  configure("tables: {e: {types: {s: epoch_s, ms: epoch_ms, us: epoch_us, ns: epoch_ns, j: julian, small: smallint}}}");
  EXPECT_TRUE(failed(once(), 1, {"1 row in quarantine"}));
  EXPECT_EQ(target("SELECT s, s = ALL (ARRAY[ms, us, ns, j]), pg_typeof(small) FROM e"),
            "1970-01-02 00:00:00+00|t|smallint");
}

TEST_F(Rules, InstancesShareATableAndLeaveEachOtherAlone) {
  Sqlite other(directory / "other.db");
  other("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'theirs')");
  ASSERT_TRUE(succeeded(once({"--instance", "a"})));
  ASSERT_TRUE(succeeded(run({"backfill", other.path(), target.url(), "--instance", "b"})));
  app("DELETE FROM t WHERE id <> 2");
  ASSERT_TRUE(succeeded(once({"--instance", "a"})));
  EXPECT_EQ(target("SELECT _instance, id, name FROM t ORDER BY 1"), "a|2|bob\nb|1|theirs");
}

}  // namespace
}  // namespace rowtide::test

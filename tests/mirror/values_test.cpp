// Values as applications store them. The expected ones come from PostgreSQL or SQLite, never from rowtide's conversion.
#include <fmt/core.h>

#include "change/sqlite_jsonb.hpp"
#include "events/lines.hpp"
#include "support/mirror.hpp"
#include "support/random.hpp"

namespace rowtide::test {
namespace {

class ApplicationValues : public MirrorTest {
 protected:
  /// Copies the SQLite expression `value` into a column of `target_type`, and returns its text or the quarantine's
  /// reason.
  std::string copy_value(const std::string& declaration, const std::string& value, const std::string& target_type) {
    const std::string table = fmt::format("t{}", ++table_count_);
    app(fmt::format("CREATE TABLE {0}(id INTEGER PRIMARY KEY, v {1}); INSERT INTO {0} VALUES (1, {2})", table,
                    declaration, value));
    if (!target_type.empty()) target(fmt::format("CREATE TABLE {}(id int PRIMARY KEY, v {})", table, target_type));
    if (once({"--tables", table}).status == 0) return target("SELECT coalesce(v::text, 'NULL') FROM " + table);
    return target(fmt::format("SELECT error_message FROM rowtide.quarantine WHERE table_name = '{}'", table));
  }

 private:
  int table_count_ = 0;
};

TEST_F(ApplicationValues, ADurationNeedsAUnitOrAKnownForm) {
  for (const std::string number : {"172800000000", "1.5", "' 60 '"})
    EXPECT_THAT(copy_value("", number, "interval"), HasSubstr("duration_us")) << number;
  EXPECT_EQ(copy_value("DATETIME", "'1970-01-03 00:00:00.500000'", "interval"), "2 days 00:00:00.5");
  EXPECT_EQ(copy_value("DATETIME", "'1969-12-31 23:00:00.000000'", "interval"), "-01:00:00");
  EXPECT_EQ(copy_value("TEXT", "'1.02:03:04.5000000'", "interval"), "1 day 02:03:04.5");
  EXPECT_EQ(copy_value("TEXT", "'-1.02:03:04'", "interval"), "-1 days -02:03:04");
  EXPECT_EQ(copy_value("TEXT", "'P1M'", "interval"), "1 mon");
  EXPECT_THAT(copy_value("TEXT", "'00:00:01.5'", "interval(0)"), HasSubstr("does not fit"));
}

TEST_F(ApplicationValues, DurationsHaveTheConfiguredUnit) {
  configure(R"(tables: {t: {types: {s: duration_s, ms: duration_ms, us: duration_us, ns: duration_ns,
                                    ticks: duration_ticks}}})");
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, s, ms, us DEFAULT 1000000, ns, ticks);" + with_numbers(200) +
      "INSERT INTO t SELECT m, m, m * 1000, m * 1000000, m * 1000000000, m * 10000000 "
      "FROM (SELECT (i - 100) * (i - 100) * (i - 100) * 27 AS m FROM n)");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT count(*) FROM t WHERE make_interval(secs => id) = ALL (ARRAY[s, ms, us, ns, ticks])"),
            "200");
  ASSERT_TRUE(succeeded(run(command({"cutover"}))));
  EXPECT_EQ(target("INSERT INTO t(id) VALUES (1) RETURNING us"), "00:00:01");
  configure("tables: {t: {types: {s: duration_sec}}}");
  EXPECT_TRUE(failed(once(), 2, {"duration_s, duration_ms"}));
}

class TimeZones : public MirrorTest, public testing::WithParamInterface<const char*> {};

TEST_P(TimeZones, AgreeWithPostgresAcrossTransitions) {
  configure(fmt::format("source: {{timezone: {}}}", GetParam()));
  // Every half hour of one year, and a sample of a century.
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, at DATETIME, local TEXT AS (at), naive DATETIME AS (at));" +
      with_numbers(20'000) + R"(INSERT INTO t(at)
      SELECT datetime(iif(i < 17600, 1700000000 / 1800 * 1800 + i * 1800, (i - 17600) * 1300001), 'unixepoch') FROM n)");
  target("CREATE TABLE t(id int PRIMARY KEY, at timestamptz, local text, naive timestamp)");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target(fmt::format("SELECT min(local) FROM t WHERE at <> local::timestamp AT TIME ZONE '{}' OR naive <> "
                               "local::timestamp",
                               GetParam())),
            "");
  EXPECT_EQ(target("SELECT count(at) FROM t"), "20000");
}

INSTANTIATE_TEST_SUITE_P(Values, TimeZones,
                         testing::Values("Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata",
                                         "Europe/Dublin"));

TEST_F(ApplicationValues, TheTimeZoneAppliesToFiltersEventsAndCopiedRows) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, at DATETIME);"
      "INSERT INTO t VALUES (1, '2026-07-01 12:00'), (2, '2026-07-01 12:00Z'), (3, '2026-07-01 11:00')");
  ASSERT_TRUE(mirrors());
  configure(R"({source: {timezone: Europe/Berlin},
                tables: {t: {filters: [{column: at, op: gte, value: "2026-07-01T10:00Z"}]}}})");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT at FROM t ORDER BY id"), "2026-07-01 10:00:00+00\n2026-07-01 12:00:00+00");
  write_file(directory / "zone.yaml", "source: {timezone: Europe/Berlin}");
  EXPECT_EQ(parse_lines(run({"sync", "--once", app.path(), "-c", "zone.yaml"}).out).at(0)["new_values"]["at"],
            "2026-07-01T10:00:00Z");
  configure("source: {timezone: Europe/Berlim}");
  EXPECT_TRUE(failed(once(), 2, {"Europe/Berlim", "IANA"}));
}

TEST_F(ApplicationValues, RoundingReachesNeitherTheYear10000NorMidnight) {
  EXPECT_EQ(copy_value("DATETIME", "'9999-12-31 23:59:59.9999999'", ""), "9999-12-31 23:59:59.999999+00");
  EXPECT_EQ(copy_value("TIME", "'23:59:59.9999999'", ""), "23:59:59.999999");
}

TEST_F(ApplicationValues, ARealIsADecimalAtFifteenDigits) {
  app("CREATE TABLE t(cents INTEGER PRIMARY KEY, price DECIMAL);" + with_numbers(20'000) +
      "INSERT INTO t SELECT i + 10, i / 100.0 + 0.10 FROM n");
  target("CREATE TABLE t(cents int PRIMARY KEY, price numeric(10, 2))");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT count(*) FROM t WHERE price * 100 = cents"), "20000");
  EXPECT_THAT(copy_value("REAL", "1.005", "numeric(10, 2)"), HasSubstr("'1.005'"));
  EXPECT_EQ(copy_value("DECIMAL", "0.1 + 0.2", "numeric"), "0.30000000000000004");
}

TEST_F(ApplicationValues, JsonArraysFillArrayColumns) {
  EXPECT_EQ(copy_value("TEXT", R"(' ["a,b", "q\"\\", null, "NULL", "", "\u00e9"] ')", "text[]"),
            R"({"a,b","q\"\\",NULL,"NULL","",é})");
  EXPECT_EQ(copy_value("JSON", "'[[1, 2], [3, 9007199254740993]]'", "bigint[]"), "{{1,2},{3,9007199254740993}}");
  EXPECT_EQ(copy_value("JSON", R"('[{"a": [1]}, "x", [2]]')", "jsonb[]"), R"({"{\"a\": [1]}","\"x\"",[2]})");
  EXPECT_EQ(copy_value("TEXT", "'[0.30000000000000004, 2.0]'", "numeric(4, 1)[]"), "{0.3,2.0}");
  EXPECT_EQ(copy_value("TEXT", "'[]'", "int[]"), "{}");
  EXPECT_EQ(copy_value("TEXT", "'{1,2}'", "int[]"), "{1,2}");
  EXPECT_EQ(copy_value("BLOB", "x'4b13311332'", "int[]"), "{1,2}");
  EXPECT_THAT(copy_value("TEXT", "'[1.005]'", "numeric(4, 2)[]"), HasSubstr("does not fit"));
  EXPECT_THAT(copy_value("TEXT", "'[[1], [2, 3]]'", "int[]"), HasSubstr("the value of v does not fit"));
}

TEST_F(ApplicationValues, JsonTakesWhatPostgresDoes) {
  EXPECT_EQ(copy_value("JSON", R"('["\u0000", "\ud800"]')", "json"), R"(["\u0000", "\ud800"])");
  EXPECT_THAT(copy_value("JSON", R"('["\u0000"]')", "jsonb"), HasSubstr("does not fit"));
  EXPECT_THAT(copy_value("JSON", R"('["\u0000"]')", "json CHECK (v IS NULL)"), HasSubstr("check constraint"));
  EXPECT_EQ(copy_value("JSON", "CAST('3456' AS BLOB)", ""), "3456");
  EXPECT_EQ(copy_value("JSONB", "CAST('3456' AS BLOB)", ""), "456");
  EXPECT_EQ(copy_value("JSON", "'[1e400]'", ""), target("SELECT '[1e400]'::jsonb"));
}

TEST_F(ApplicationValues, ADeclaredTimeIsATimeUntilAValueIsNot) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, v TIME); "
      "INSERT INTO t VALUES (1, '09:30'), (2, '2000-01-01 10:00:00.25'), (3, '')");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT pg_typeof(min(v)), array_agg(v ORDER BY id) FROM t"),
            "time without time zone|{09:30:00,10:00:00.25,NULL}");
  app("INSERT INTO t VALUES (4, 'noon')");
  EXPECT_TRUE(mirrors());
  EXPECT_EQ(types_of("t"), "bigint, text");
  for (const std::string value : {"103000", "'2026-01-01 10:00:00'", "'10:00:00+02:00'"})
    EXPECT_THAT(copy_value("", value, "time"), HasSubstr("does not fit")) << value;
}

TEST_F(ApplicationValues, EmptyTextIsNullOnlyInANullableColumnOfAnotherDeclaredType) {
  EXPECT_EQ(copy_value("INTEGER", "''", ""), "NULL");
  for (const std::string declaration : {"INTEGER NOT NULL", "", "STRING", "DATETIME NOT NULL"})
    EXPECT_EQ(copy_value(declaration, "''", ""), "") << declaration;
  EXPECT_EQ(copy_value("JSON NOT NULL", "''", ""), R"("")");
  EXPECT_THAT(copy_value("INTEGER NOT NULL", "''", "int"), HasSubstr("does not fit"));
  target("CREATE EXTENSION citext");
  EXPECT_EQ(copy_value("TEXT", "''", "citext"), "");
  EXPECT_EQ(parse_lines(run({"sync", "--once", app.path(), "--tables", "t3"}).out).at(0)["new_values"]["v"], "");
}

TEST_F(ApplicationValues, AForeignKeyTakesItsParentsTypeWhereItsValuesFit) {
  configure("tables: {account: {types: {id: uuid}}}");
  app(R"(CREATE TABLE number(id INTEGER PRIMARY KEY); CREATE TABLE code(id TEXT PRIMARY KEY);
         CREATE TABLE untyped(id PRIMARY KEY); INSERT INTO untyped VALUES (x'01');
         CREATE TABLE account(id TEXT PRIMARY KEY); CREATE TABLE profile(id PRIMARY KEY REFERENCES NUMBER);
         CREATE TABLE child(id INTEGER PRIMARY KEY, a REFERENCES number, b TEXT REFERENCES number(id), c INT REFERENCES code,
                            d REFERENCES untyped, e TEXT REFERENCES account, f REFERENCES profile);
         INSERT INTO child(b, c, e) VALUES ('7', 8, '0123456789abcdef0123456789abcdef'))");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(types_of("child"), "bigint, bigint, bigint, text, bytea, uuid, bigint");
  app("INSERT INTO child(b, e) VALUES ('007', 'none')");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(types_of("child"), "bigint, bigint, text, text, bytea, text, bigint");
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` falls with each call.
std::string generate_json5(Random& random, int depth) {
  if (depth == 0 || random.one_in(3)) {
    return random.pick({"null",
                        "true",
                        "false",
                        "0",
                        "-12",
                        "456",
                        "123456789012345678901234567890",
                        "0xFF",
                        "-0x1f",
                        "+7",
                        "1.5",
                        ".5",
                        "-5.",
                        "2.e3",
                        "1E-7",
                        "Infinity",
                        "NaN",
                        R"("")",
                        R"("é\n\"\\\u20ac")",
                        R"(''single "quoted" \x41\v\'''')",
                        "\"line\\\nbreak\"",
                        '"' + std::string(static_cast<std::size_t>(random.below(2) * 70'000) + 300, 'x') + '"'});
  }
  const bool is_object = random.one_in(2);
  std::string json = is_object ? "{" : "[";
  for (int index = random.below(4); index > 0; --index)
    json += (is_object ? fmt::format("key{}: ", index) : "") + generate_json5(random, depth - 1) + ',';
  return json + (is_object ? '}' : ']');
}

class BinaryJson : public MirrorTest, public testing::WithParamInterface<int> {};

TEST_P(BinaryJson, EqualsTheTextThatSqliteGives) {
  Random random(GetParam());
  std::string script = "CREATE TABLE t(id INTEGER PRIMARY KEY, doc JSONB, expected TEXT);";
  for (int row = 0; row < 200; ++row)
    script += fmt::format("INSERT INTO t(doc) VALUES (jsonb('{}'));", generate_json5(random, 4));
  run_newer_sqlite(app.path(), script + R"(INSERT INTO t(doc) VALUES (jsonb_set('{}', '$.raw', 'a"\' || char(9)));
                                           UPDATE t SET expected = json(doc);)");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(types_of("t"), "bigint, jsonb, text");
  EXPECT_EQ(
      target("SELECT left(doc::text, 200), left(expected, 200) FROM t WHERE doc IS DISTINCT FROM expected::jsonb"), "");
}

TEST_P(BinaryJson, DamagedBytesGiveValidJsonOrNothing) {
  Random random(GetParam());
  const std::string original =
      "\xcc\x15\x17"
      "a\xab\x13"
      "1\x26.5\x39\\x4\x01\x17"
      "b\x44"
      "0x1F";
  for (int round = 0; round < 20'000; ++round) {
    std::string blob = original.substr(static_cast<std::size_t>(random.one_in(2) ? 0 : random.below(8)));
    for (int count = random.below(3); count >= 0; --count)
      blob.at(static_cast<std::size_t>(random.below(static_cast<int>(blob.size())))) =
          static_cast<char>(random.below(256));
    ASSERT_TRUE(Json::accept(decode_sqlite_jsonb(blob).value_or("0"))) << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Values, BinaryJson, seeds(2));

}  // namespace
}  // namespace rowtide::test

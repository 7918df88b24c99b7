// How SQLite's values and names arrive in PostgreSQL.
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

using Types = MirrorTest;

TEST_F(Types, DeclaredTypesMapToTheirOwn) {
  app(R"(CREATE TABLE t(a TINYINT, b FLOAT, c NVARCHAR(2), d BLOB, e BOOL, f TIMESTAMP, g DATE, h NUMERIC(4, 1), i JSON);
         INSERT INTO t VALUES (-9223372036854775808, 4.9e-324, 'not cut', x'00fe', 'True', '1999-12-31T23:59:59.5-01:00',
                               '0001-01-01', 12345.678, '{"n": 123456789012345678901234567890}'))");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(types_of("t"),
            "bigint, double precision, text, bytea, boolean, timestamp with time zone, date, numeric, jsonb, bigint");
  EXPECT_EQ(target("SELECT f, h, i -> 'n' FROM t"),
            "2000-01-01 00:59:59.5+00|12345.678|123456789012345678901234567890");
}

TEST_F(Types, UnknownTypesGoByContent) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, a, b MONEY, c POINT, d, later); "
      "INSERT INTO t VALUES (1, 7, 0.5, 'x', x'01', NULL)");
  ASSERT_TRUE(mirrors());
  app("UPDATE t SET later = 3");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(types_of("t"), "bigint, bigint, double precision, text, bytea, bigint");
}

TEST_F(Types, ColumnsWidenStepByStepAndKeepEveryValue) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, day DATE, ok BOOLEAN); "
      "INSERT INTO t VALUES (1, 9007199254740993, '2024-02-29', 1)");
  const auto follower = follow();
  app("INSERT INTO t VALUES (2, 0.1, '2024-03-01 10:00', 2)");
  ASSERT_TRUE(converges(*follower));
  EXPECT_EQ(types_of("t"), "bigint, numeric, timestamp with time zone, bigint");
  app("INSERT INTO t VALUES (3, 'n/a', 'soon', 'maybe')");
  ASSERT_TRUE(converges(*follower));
  EXPECT_EQ(target("SELECT n, day, ok FROM t WHERE id = 1"), "9007199254740993|2024-02-29|1");
  EXPECT_THAT(follower->log(), HasSubstr("the column n changes from bigint to numeric"));
}

TEST_F(Types, AnOddValueDeepInALoadWidensItsColumn) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, n INT, m INT, pad TEXT);" + with_numbers(30'000) +
      "INSERT INTO t SELECT i, iif(i = 20000, 1.5, i), iif(i = 29000, 'x', i), printf('%.200c', 'p') FROM n");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(types_of("t"), "bigint, numeric, text, text");
}

TEST_F(Types, TimesOfAnySpellingAreOneInstant) {
  app(R"(CREATE TABLE t(at DATETIME); INSERT INTO t VALUES ('2030-01-02 03:04:05.000006'), ('2030-01-02T03:04:05.0000064Z'),
         ('2030-01-01 23:34:05.0000055-0330'), ('2030-01-02 05:04:05.000006 +0200 EET m=+0.1'), (''))");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT at, count(*) FROM t GROUP BY 1 ORDER BY 1"), "2030-01-02 03:04:05.000006+00|4\n|1");
}

TEST_F(Types, TimesAsNumbersStayNumbersUntilGivenAUnit) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, s DATETIME, j DATETIME); INSERT INTO t VALUES (1, 86400, 2440588.25)");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(target("SELECT s, j FROM t"), "86400|2440588.25");
  configure("tables: {t: {types: {s: epoch_s, j: julian}}}");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT s, j FROM t"), "1970-01-02 00:00:00+00|1970-01-01 18:00:00+00");
}

TEST_F(Types, BadBytesAreEscapedAndLoggedOnce) {
  app("CREATE TABLE t(k TEXT PRIMARY KEY); INSERT INTO t VALUES (CAST(x'41ff' AS TEXT)), (CAST(x'41fe' AS TEXT)), "
      "(char(0))");
  const Outcome outcome = once();
  EXPECT_EQ(target("SELECT string_agg(k, ' ' ORDER BY k) FROM t"), R"(A\xfe A\xff \x00)");
  EXPECT_EQ(outcome.log.find("t.k has NUL"), outcome.log.rfind("t.k has NUL"));
  EXPECT_THAT(outcome.log, HasSubstr("t.k has NUL"));
}

TEST_F(Types, PlainTextInAJsonColumnIsAJsonString) {
  app(R"(CREATE TABLE t(id INTEGER PRIMARY KEY, j JSON); INSERT INTO t VALUES (1, 'say "hi"'), (2, '[1]'), (3, ''))");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT j FROM t ORDER BY id"), "\"say \\\"hi\\\"\"\n[1]\n");
}

TEST_F(Types, NamesAreKeptOrGetStableSubstitutes) {
  const std::string stem(63, 'n');
  app("CREATE TABLE \"a \"\"b\"\"; --\"(\"Select\" INT PRIMARY KEY, xmin INT, " + stem + "1 INT, " + stem + "2 INT);" +
      R"(INSERT INTO "a ""b""; --" VALUES (1, 2, 3, 4))");
  ASSERT_TRUE(succeeded(once()));
  app(R"(UPDATE "a ""b""; --" SET xmin = 5)");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target(R"(SELECT "Select", * FROM "a ""b""; --")"), "1|1|5|3|4");
}

TEST_F(Types, AKeyThatCannotIdentifyRowsGivesWayToTheRowid) {
  app("CREATE TABLE nulls(k TEXT PRIMARY KEY); INSERT INTO nulls VALUES ('a'); "
      "CREATE TABLE times(k DATETIME PRIMARY KEY); INSERT INTO times VALUES ('2020-01-01 00:00')");
  ASSERT_TRUE(mirrors());
  app("INSERT INTO nulls VALUES (NULL), (NULL); INSERT INTO times VALUES ('2020-01-01T00:00Z')");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(
      target("SELECT DISTINCT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace "
             "AND contype = 'p'"),
      "PRIMARY KEY (_rowid)");
}

TEST_F(Types, OnlyOrdinaryTablesAndTheirKeysAreMade) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, w INT NOT NULL DEFAULT 3 CHECK (w > 0) UNIQUE, twice INT AS (w * 2)); "
      "INSERT INTO t DEFAULT VALUES; CREATE VIEW v AS SELECT 1; CREATE VIRTUAL TABLE r USING rtree(id, a, b)");
  ASSERT_TRUE(mirrors());
  EXPECT_EQ(
      target("SELECT string_agg(relname, ' ' ORDER BY 1) FROM pg_class WHERE relnamespace = 'public'::regnamespace"),
      "t t_pkey");
}

TEST_F(Types, Utf16DatabasesRead) {
  write_file(app.path(), "");
  app("PRAGMA encoding = 'UTF-16le'; CREATE TABLE t(k TEXT PRIMARY KEY, v INT) WITHOUT ROWID; "
      "INSERT INTO t VALUES ('Ā', 1), ('z', 2), ('🐝', 3), ('ﬁ', 4)");
  ASSERT_TRUE(mirrors());
  app("DELETE FROM t WHERE v = 3; UPDATE t SET v = 9 WHERE v = 1");
  EXPECT_TRUE(mirrors());
}

}  // namespace
}  // namespace rowtide::test

#include "formats/debezium_spatial.hpp"
#include "stream/stream.hpp"

namespace rowtide::test {
namespace {

class Debezium : public StreamTest {
 protected:
  Lines records() { return added({"--format", "debezium"}); }
};

TEST_F(Debezium, EncodesValuesTheSameByCopyAsByStream) {
  const std::vector<std::array<std::string, 3>> cases{
      {"numeric(6,2)", "12.34", R"("BNI=")"},
      {"numeric(6,2)", "-1.28", R"("gA==")"},
      {"numeric(6,2)", "1.28", R"("AIA=")"},
      {"numeric(6,2)", "-1.29", R"("/38=")"},
      {"numeric(6,2)", "0", R"("AA==")"},
      {"numeric(30)", "18446744073709551616", R"("AQAAAAAAAAAA")"},
      {"numeric", "1.500", R"({"scale": 3, "value": "Bdw="})"},
      {"numeric", "NaN", R"("NAN")"},
      {"price", "12.34", R"("BNI=")"},
      {"numeric(6,2)[]", "{12.34,NULL}", R"(["BNI=", null])"},
      {"money", "-12.34", R"("+y4=")"},
      {"date", "1969-12-31", "-1"},
      {"date", "10000-01-01", "2932897"},
      {"time", "00:00:01.000001", "1000001"},
      {"time(3)", "24:00:00", "86400000"},
      {"timetz", "01:30:00.5+02", R"("23:30:00.5Z")"},
      {"timestamp", "1970-01-01 00:00:01.5", "1500000"},
      {"timestamp(0)", "1969-12-31 23:59:59", "-1000"},
      {"timestamp", "infinity", "9223372036825200000"},
      {"timestamp(3)", "-infinity", "-9223372036832400000"},
      {"timestamptz", "2020-01-01 02:00:00+02", R"("2020-01-01T00:00:00Z")"},
      {"timestamptz", "infinity", R"("infinity")"},
      {"interval", "1 year 1 mon -1 day 00:00:01", "34101001000000"},
      {"interval", "-00:00:00.5", "-500000"},
      {"bytea", "foo", R"("Zm9v")"},
      {"bit(1)", "1", "true"},
      {"bit(10)", "1000000011", R"("AwI=")"},
      {"jsonb", R"({"a":1})", R"("{\"a\": 1}")"},
      {"hstore", R"("a\"N"=>1, b=>NULL)", R"("{\"b\":null,\"a\\\"N\":\"1\"}")"},
      {"uuid", "00000000-0000-0000-0000-000000000001", R"("00000000-0000-0000-0000-000000000001")"},
      {"mood", "ok", R"("ok")"},
      {"int4range", "[1,3)", R"x("[1,3)")x"},
      {"float8", "0.1", "0.1"},
      {"point", "(1,2)",
       R"({"x": 1, "y": 2, "wkb": "AQEAAAAAAAAAAADwPwAAAAAAAABA", "srid": null, "extensions": null})"},
      {"circle", "<(1,2),3>",
       R"({"center": {"x": 1, "y": 2, "wkb": "AQEAAAAAAAAAAADwPwAAAAAAAABA", "srid": null, "extensions": null}, "radius": 3})"},
      {"line", "{1,-1,0.5}", R"({"a": 1, "b": -1, "c": 0.5})"},
      {"lseg", "[(0,0),(1,2)]",
       R"({"wkb": "AQIAAAACAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPA/AAAAAAAAAEA=", "srid": null, "extensions": {"type": "lseg"}})"},
      {"path", "((0,0),(1,2))",
       R"({"wkb": "AQIAAAACAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPA/AAAAAAAAAEA=", "srid": null, "extensions": {"type": "path", "closed": "true"}})"},
      {"box", "(1,2),(0,0)",
       R"({"wkb": "AQMAAAABAAAABQAAAAAAAAAAAPA/AAAAAAAAAEAAAAAAAADwPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEAAAAAAAADwPwAAAAAAAABA", "srid": null, "extensions": {"type": "box"}})"},
      {"polygon", "((1,2),(1,0),(0,0),(0,2))",
       R"({"wkb": "AQMAAAABAAAABQAAAAAAAAAAAPA/AAAAAAAAAEAAAAAAAADwPwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEAAAAAAAADwPwAAAAAAAABA", "srid": null, "extensions": {"type": "polygon"}})"},
      {"pair", "(1,a)", R"x("(1,a)")x"},
      {"pg_lsn", "0/1", R"("0/1")"},
      {"bool", "t", "true"}};
  std::string columns = "id serial PRIMARY KEY";
  for (std::size_t at = 0; at < cases.size(); ++at)
    columns += ", c" + std::to_string(at) + ' ' + cases[at][0] + " DEFAULT '" + cases[at][1] + '\'';
  source(
      "CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN price AS numeric(6,2); "
      "CREATE TYPE pair AS (n int, s text); CREATE TABLE t(" +
      columns + ")");
  for (const char* operation : {"r", "c"}) {
    source("INSERT INTO t DEFAULT VALUES");
    const Json record = records().at(0);
    EXPECT_EQ(record["op"], operation);
    for (std::size_t at = 0; at < cases.size(); ++at)
      EXPECT_EQ(record["after"]["c" + std::to_string(at)], Json::parse(cases[at][2]))
          << cases[at][0] << ' ' << operation;
  }
}

TEST(DebeziumSpatial, EncodesTheOutputOfPostgisAndPgvector) {
  const auto encode = [](std::string_view type, std::string_view text) {
    std::string json;
    return formats::find_spatial_encoder(type)(json, text) ? Json::parse(json) : Json();
  };
  EXPECT_EQ(encode("geography", "0101000020E6100000000000000000F03F0000000000000040"),
            Json::parse(R"({"wkb": "AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA==", "srid": 4326, "extensions": null})"));
  EXPECT_EQ(encode("geometry", "0101000000000000000000F03F0000000000000040")["srid"], Json());
  EXPECT_EQ(encode("vector", "[1,2.5,-3e-05]"), Json::parse("[1, 2.5, -3e-05]"));
  EXPECT_EQ(encode("sparsevec", "{1:0.5,3:2}/5"), Json::parse(R"({"dimensions": 5, "vector": [[1, 0.5], [3, 2]]})"));
  EXPECT_EQ(encode("vector", "words"), Json());
}

TEST_F(Debezium, HasTheEnvelopeOfEachOperation) {
  source(R"(CREATE TABLE t(id int PRIMARY KEY, n int, big text); ALTER TABLE t ALTER big SET STORAGE external;
            INSERT INTO t VALUES (1, 0, repeat('x', 9000)))");
  const Json copied = records().at(0);
  EXPECT_EQ(copied["source"]["snapshot"], "true");
  const std::string xid = source("UPDATE t SET n = 1 RETURNING txid_current()");
  source("UPDATE t SET id = 2");
  source("ALTER TABLE t REPLICA IDENTITY FULL");
  source("UPDATE t SET n = 2");
  source("TRUNCATE t");
  Lines lines = records();
  std::string operations;
  for (const Json& line : lines) operations += line["op"].get<std::string>();
  ASSERT_EQ(operations, "udcut");
  EXPECT_TRUE(lines[0].at("before").is_null());
  EXPECT_EQ(lines[0]["after"], Json::parse(R"({"id": 1, "n": 1, "big": "__debezium_unavailable_value"})"));
  EXPECT_EQ(lines[1]["before"], Json::parse(R"({"id": 1, "n": null, "big": null})"));
  EXPECT_TRUE(lines[1].at("after").is_null());
  EXPECT_EQ(lines[3]["before"]["n"], 1);
  EXPECT_EQ(lines[3]["after"]["big"], std::string(9000, 'x'));

  const Json& origin = lines[0]["source"];
  EXPECT_EQ(origin["txId"].dump(), xid);
  EXPECT_EQ(origin["db"], source.name());
  EXPECT_EQ(origin["snapshot"], "false");
  EXPECT_EQ(origin["ts_ms"], origin["ts_ns"].get<std::int64_t>() / 1'000'000);
  const Json sequence = Json::parse(lines[1]["source"]["sequence"].get<std::string>());
  EXPECT_LT(origin["lsn"], std::stoll(sequence[0].get<std::string>()));
  EXPECT_EQ(sequence[1], lines[1]["source"]["lsn"].dump());
  EXPECT_EQ(origin.size(), 16U);
  EXPECT_EQ(lines[0].size(), 8U);
}

TEST_F(EventFileTest, SqliteValuesHaveDebeziumsEncodings) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, day DATE, price DECIMAL, doc JSON); INSERT INTO t VALUES (1, "
      "'1970-01-03', 1.5, '[1]')");
  EXPECT_EQ(added({"--format", "debezium"}).at(0)["after"],
            Json::parse(R"({"id": 1, "day": 2, "price": {"scale": 1, "value": "Dw=="}, "doc": "[1]"})"));
  app("DELETE FROM t");
  const Lines lines = added({"--format", "debezium"});
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_EQ(lines[0]["before"]["id"], 1);
  EXPECT_EQ(lines[0]["source"]["connector"], "sqlite");
}

TEST_F(StreamTest, AnArchiveGetsNoTruncateUnderItsQualifiedName) {
  source("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  configure("tables: {t: {deletes: keep}, public.t: {deletes: mirror}}");
  added();
  source("TRUNCATE t");
  EXPECT_EQ(outline(added()), "truncate");
  source("INSERT INTO t VALUES (2)");
  added();
  configure("tables: {public.t: {deletes: keep}}");
  EXPECT_EQ(outline(added()), "insert 2*");
}

}  // namespace
}  // namespace rowtide::test

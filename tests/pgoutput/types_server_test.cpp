// The server is the judge: it sends each value in both forms, which must read alike.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "pgoutput/shown.hpp"
#include "rowtide/array.hpp"
#include "rowtide/pgoutput/types.hpp"
#include "support/postgres.hpp"
#include "support/random.hpp"

namespace rowtide::test {
namespace {

using namespace pgoutput;

struct Sample {
  const char* type;
  /// An array's text.
  const char* edges;
  /// SQL for a random value.
  const char* any;
};

constexpr const char* any_text =
    R"(translate(left(md5(random()::text), (random() * 6)::int), '0123456789', E' {},"\\\t\né='))";
constexpr const char* text_edges = R"({"","NULL",null,"nUlL"," ","a\"b","a\\b","{}",é,"a;b"})";
constexpr const char* time_edges =
    "{infinity,-infinity,4713-01-01 BC,0001-12-31 23:59:59.999999 BC,0001-01-01,0005-02-29 BC,1999-12-31 23:59:59.5,"
    "2000-01-01,9999-12-31 23:59:59.999999,10000-01-01,294276-12-31 23:59:59.999999}";
constexpr const char* any_time = "'2000-01-01'::timestamp + (random() - 0.3) * interval '20000 years' * random()";

constexpr auto samples = std::to_array<Sample>({
    {"bool", "{t,f}", "random() < 0.5"},
    {"int2", "{-32768,0,32767}", "(random() - 0.5) * 65000"},
    {"int4", "{-2147483648,0,2147483647}", "(random() - 0.5) * 4e9"},
    {"int8", "{-9223372036854775808,0,9223372036854775807}", "(random() - 0.5) * 1e19"},
    {"oid", "{0,4294967295}", "(random() * 4e9)::int8"},
    {"float4",
     "{NaN,-NaN,Infinity,-Infinity,0,-0,0.1,1e-45,3.4028235e38,1e5,1e6,999999.9,1e-4,1e-5,33554448,7.038531e-26}",
     "(random() - 0.5) * 10 ^ (random() * 24 - 10)"},
    {"float8", "{NaN,-NaN,Infinity,-Infinity,0,-0,5e-324,1.7976931348623157e308,1e14,1e15,1e23,1e-4,1e-5,123.456}",
     "(random() - 0.5) * 10 ^ (random() * 40 - 12)"},
    {"float4", "{1}", "2::float8 ^ floor(random() * 276 - 149)"},
    {"float8", "{1}", "2::float8 ^ floor(random() * 2097 - 1074)"},
    {"numeric", "{NaN,Infinity,-Infinity,0,0.000,10000,-0.00001,9999.9999,1e131071,1e-16383}",
     "round(((random() - 0.5) * 10 ^ (random() * 50 - 25))::numeric, (random() * 40 - 8)::int)"},
    {"text", text_edges, any_text},
    {"varchar", text_edges, any_text},
    {"char(8)", text_edges, any_text},
    {"name", text_edges, any_text},
    {"bytea", R"({"","\\x00ff"})", "decode(md5(random()::text), 'hex')"},
    {"date", "{infinity,-infinity,4714-11-24 BC,0001-12-31 BC,0001-01-01,9999-12-31,10000-01-01,5874897-12-31}",
     any_time},
    {"timestamp", time_edges, any_time},
    {"timestamptz", time_edges, any_time},
    {"time", "{00:00,24:00,23:59:59.999999,10:00:00.25}", "random() * interval '24 hours'"},
    {"json", R"({"null"," [ 1 ] ","\"a\""})", "json_build_object('a', random())"},
    {"jsonb", R"({"null","[1.50]","\"a\""})", "jsonb_build_object('a', random())"},
    {"uuid", "{00000000-0000-0000-0000-000000000000}", "md5(random()::text)"},
    {"mood", "{calm,on edge}", "(enum_range(NULL::mood))[1 + (random() < 0.5)::int]"},
    {"price", "{0,1.5}", "random() * 1000"},
});

class PgoutputTypesOnAServer : public testing::TestWithParam<int> {
 protected:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  Result fetch(const std::string& query, bool binary = false) {
    Result result(PQexecParams(session.get(), query.c_str(), 0, nullptr, nullptr, nullptr, nullptr, binary ? 1 : 0),
                  &PQclear);
    if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) throw std::runtime_error(PQerrorMessage(session.get()));
    return result;
  }

  static std::string_view cell(const Result& result, int row) {
    return {PQgetvalue(result.get(), row, 0), static_cast<std::size_t>(PQgetlength(result.get(), row, 0))};
  }

  ValueReader reader_of(const Result& result) {
    return ValueReader(PQftype(result.get(), 0), [&](pgoutput::Oid type) {
      const auto fact = [&](const char* expression) {
        return static_cast<pgoutput::Oid>(
            std::stoul(sql(fmt::format("SELECT {} FROM pg_type WHERE oid = {}", expression, type))));
      };
      return TypeFacts{fact("typbasetype"), fact("typelem"), fact("(typtype = 'e')::int") != 0};
    });
  }

  void expect_equal_forms(const std::string& query) {
    const Result text = fetch(query);
    const Result binary = fetch(query, true);
    const ValueReader reader = reader_of(text);
    ASSERT_GT(PQntuples(text.get()), 0);
    std::string text_scratch;
    std::string binary_scratch;
    for (int row = 0; row < PQntuples(text.get()); ++row) {
      const Value expected = reader.from_text(cell(text, row), text_scratch);
      const Value found = reader.from_binary(cell(binary, row), binary_scratch);
      ASSERT_TRUE(found == expected) << query << ": " << shown(found) << " is not " << shown(expected);
    }
  }

  void expect_elements_like_columns() {
    const Result column = fetch("SELECT v FROM t WHERE v IS NOT NULL");
    const Result array = fetch("SELECT array_agg(v) FROM t WHERE v IS NOT NULL");
    const Type family = reader_of(array).element();
    const ValueReader reader = reader_of(column);
    ArrayReader elements(cell(array, 0), family);
    ASSERT_EQ(elements.next(), ArrayReader::Step::open);
    std::string scratch;
    for (int row = 0; row < PQntuples(column.get()); ++row) {
      ASSERT_EQ(elements.next(), ArrayReader::Step::element);
      // An array knows only its family, so it cannot correct the one real whose digits do not survive as a double.
      if (cell(column, row) == "7.038531e-26") continue;
      ASSERT_EQ(shown(elements.element()), shown(reader.from_text(cell(column, row), scratch)));
    }
    EXPECT_EQ(elements.next(), ArrayReader::Step::close);
  }

  Postgres sql;
  std::unique_ptr<PGconn, decltype(&PQfinish)> session{PQconnectdb(sql.url().c_str()), &PQfinish};
};

TEST_P(PgoutputTypesOnAServer, ReadsBothFormsAlike) {
  sql("CREATE TYPE mood AS ENUM ('calm', 'on edge'); CREATE DOMAIN price AS numeric(8, 2)");
  sql(fmt::format("SELECT setseed(1.0 / {})", GetParam()));
  for (const Sample& sample : samples) {
    SCOPED_TRACE(sample.type);
    sql(
        fmt::format("DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT unnest($${1}$$::{0}[]) AS v "
                    "UNION ALL SELECT ({2})::{0} FROM generate_series(1, 2000)",
                    sample.type, sample.edges, sample.any));
    for (const char* zone : {"Asia/Kathmandu", "America/St_Johns", "UTC"}) {
      fetch(fmt::format("SET timezone = '{}'", zone));
      expect_equal_forms("SELECT v FROM t WHERE v IS NOT NULL");
    }
    expect_equal_forms("SELECT ARRAY[v] FROM t");
    expect_equal_forms("SELECT (ARRAY[v])[2:1] FROM t LIMIT 1");
    expect_equal_forms("SELECT ARRAY[[v, NULL], [NULL, v], [v, v]] FROM t LIMIT 30");
    expect_equal_forms("SELECT array_fill(v, '{2,1,3}', '{-2,1,7}') FROM t LIMIT 30");
    expect_elements_like_columns();
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, PgoutputTypesOnAServer, seeds(2));

}  // namespace
}  // namespace rowtide::test

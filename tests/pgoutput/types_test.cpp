#include "rowtide/pgoutput/types.hpp"

#include <map>

#include "pgoutput/refusal.hpp"
#include "pgoutput/shown.hpp"
#include "support/wire.hpp"

namespace rowtide::test {
namespace {

using namespace pgoutput;
using wire::Bytes;

enum : Oid {
  boolean = 16,
  bytea = 17,
  int4 = 23,
  point = 600,
  float4 = 700,
  float8 = 701,
  int4_array = 1007,
  date = 1082,
  time = 1083,
  timestamp = 1114,
  timestamptz = 1184,
  numeric_array = 1231,
  numeric = 1700,
  uuid = 2950,
  jsonb = 3802,
};

std::string from_text(Oid type, std::string_view text) {
  std::string scratch = "left over";
  return shown(ValueReader(type, {}).from_text(text, scratch));
}

std::string from_binary(Oid type, const std::string& bytes) {
  std::string scratch = "left over";
  return shown(ValueReader(type, {}).from_binary(bytes, scratch));
}

Bytes array_header(int dimensions) { return Bytes().int32(dimensions).int32(0).int32(int4); }

TEST(PgoutputTypes, GivesEachFamilyItsKind) {
  EXPECT_EQ(from_text(boolean, "t"), "boolean:true");
  EXPECT_EQ(from_text(bytea, "\\x4a4b"), "bytes:JK");
  EXPECT_EQ(from_text(numeric, "-1.50"), "numeric:-1.50");
  EXPECT_EQ(from_text(jsonb, "[1]"), "json:[1]");
  EXPECT_EQ(from_text(point, "(1,2)"), "text:(1,2)");
  EXPECT_EQ(from_text(date, "2024-02-29"), "date:2024-02-29");
  EXPECT_EQ(from_text(date, "0001-12-31 BC"), "text:0001-12-31 BC");
  EXPECT_EQ(from_text(timestamp, "1999-12-31 23:59:59.25"), "timestamp:1999-12-31T23:59:59.25");
  EXPECT_EQ(from_text(timestamp, "10000-01-01 00:00:00"), "text:10000-01-01 00:00:00");
  EXPECT_THAT(from_text(timestamptz, "10000-01-01 05:00:00+05:45"),
              testing::StartsWith("timestamptz:9999-12-31T23:15"));
}

TEST(PgoutputTypes, WidensARealByItsDigitsUnlessThatChangesIt) {
  EXPECT_EQ(from_text(float4, "0.1"), "real:0.1");
  // The double nearest to these digits lies halfway between two floats, and rounds to the other one.
  std::string scratch;
  EXPECT_EQ(ValueReader(float4, {}).from_text("7.038531e-26", scratch), Value::real(7.038531e-26F));
}

TEST(PgoutputTypes, FollowsDomainsAndArraysDown) {
  enum : Oid { domain = 20'000, array_of_domain, domain_of_array, array_of_arrays, cycle };
  const std::map<Oid, TypeFacts> catalog{{domain, {.base = int4}},
                                         {array_of_domain, {.element = domain}},
                                         {domain_of_array, {.base = array_of_domain}},
                                         {array_of_arrays, {.element = domain_of_array}},
                                         {cycle, {.base = cycle}}};
  const auto resolved = [&](Oid type) {
    const ValueReader reader(type, [&](Oid asked) { return catalog.at(asked); });
    return std::tuple(reader.type(), reader.element(), reader.reads_binary());
  };
  EXPECT_EQ(resolved(int4_array), std::tuple(Type::array, Type::integer, true));
  EXPECT_EQ(resolved(domain), std::tuple(Type::integer, Type::other, true));
  EXPECT_EQ(resolved(domain_of_array), std::tuple(Type::array, Type::integer, true));
  EXPECT_EQ(resolved(array_of_arrays), std::tuple(Type::array, Type::other, false));
  EXPECT_EQ(resolved(cycle), std::tuple(Type::other, Type::other, false));
}

TEST(PgoutputTypes, RefusesWrongText) {
  const std::vector<std::pair<Oid, std::string>> cases{{boolean, "yes"},
                                                       {int4, "1.5"},
                                                       {float4, "x"},
                                                       {float8, ""},
                                                       {numeric, "1."},
                                                       {numeric, "-"},
                                                       {bytea, "abcd"},
                                                       {bytea, "\\x4"},
                                                       {bytea, "\\x4g"},
                                                       {date, "2023-02-29"},
                                                       {date, "01/02/2023"},
                                                       {date, "9999999-01-01"},
                                                       {timestamp, "2023-01-01"},
                                                       {timestamp, "999999-01-01 00:00:00"},
                                                       {timestamptz, "2023-01-01 00:00:00"}};
  for (const auto& each : cases) EXPECT_THAT([&] { from_text(each.first, each.second); }, refuses()) << each.second;
}

TEST(PgoutputTypes, RefusesWrongBinary) {
  const std::vector<std::pair<Oid, std::string>> cases{
      {boolean, ""},
      {int4, "12345"},
      {uuid, "short"},
      {jsonb, "\2[]"},
      {time, Bytes().int64(-1)},
      {numeric, Bytes().int16(1).int16(0).int16(0).int16(0)},
      {numeric, Bytes().int16(0).int16(0).int16(1).int16(0)},
      {numeric, Bytes().int16(1).int16(0).int16(0).int16(0).int16(10'000)},
      {int4_array, array_header(7)},
      {int4_array, array_header(0).raw("x")},
      {int4_array, array_header(1).int32(-1).int32(1)},
      {int4_array, array_header(1).int32(INT32_MAX).int32(INT32_MAX).int32(-1)}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { from_binary(each.first, each.second); }, refuses()) << testing::PrintToString(each);
  }
  EXPECT_THAT([] { from_binary(point, ""); }, refuses("unknown", ErrorKind::stale));
}

TEST(PgoutputTypes, RefusesASmallArrayWithAHugeText) {
  constexpr int count = 10'000;
  Bytes bytes = array_header(1).int32(count).int32(1);
  for (int index = 0; index < count; ++index) bytes.int32(10).int16(1).int16(INT16_MAX).int32(0).int16(1);
  EXPECT_THAT([&] { from_binary(numeric_array, bytes); }, refuses("an array's text passes"));
}

}  // namespace
}  // namespace rowtide::test

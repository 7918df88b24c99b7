#include "rowtide/array.hpp"

#include "pgoutput/refusal.hpp"
#include "pgoutput/shown.hpp"

namespace rowtide::test {
namespace {

std::string walk(std::string_view text, Type family) {
  using enum ArrayReader::Step;
  ArrayReader reader(text, family);
  std::string steps;
  for (auto step = reader.next(); step != done; step = reader.next()) {
    if (step == open) steps += "[";
    if (step == element) steps += "<" + shown(reader.element()) + ">";
    if (step == close) steps += "]";
  }
  EXPECT_EQ(reader.next(), done);
  return steps;
}

TEST(PgoutputArray, WalksDimensionsAndSkipsBounds) {
  EXPECT_EQ(walk("{}", Type::integer), "[]");
  EXPECT_EQ(walk("[0:1][1:1]={{1},{NULL}}", Type::integer), "[[<integer:1>][<null>]]");
}

TEST(PgoutputArray, UnquotesAndTypesElements) {
  EXPECT_EQ(walk(R"({"NULL","","a\"\\,}",b=c})", Type::text), R"([<text:NULL><text:><text:a"\,}><text:b=c>])");
  EXPECT_EQ(walk(R"({"\\x4142"})", Type::bytes), "[<bytes:AB>]");
  EXPECT_EQ(walk(R"({"2025-03-01 10:00:00",infinity})", Type::timestamp),
            "[<timestamp:2025-03-01T10:00:00><text:infinity>]");
}

TEST(PgoutputArray, RefusesOtherText) {
  for (const char* text : {"", "1", "}", "{", "{1", "{1,}", "{,1}", "{1}}", "{1},{2}", "{{1}{2}}", R"({"1)", R"({"1\)",
                           R"({"1"2})", "[1:1]", "{{{{{{{1}}}}}}}", "{x}"}) {
    EXPECT_THAT([&] { walk(text, Type::integer); }, refuses()) << text;
  }
}

}  // namespace
}  // namespace rowtide::test

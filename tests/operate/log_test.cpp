#include <algorithm>

#include "operate/monitoring.hpp"
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

/// A colour, a new line, a C1 control, a quote, a backslash and the marks of two formatters.
constexpr const char* odd_text = "a\x1b[31m\n\xc2\x9b\"\\{}%s";
constexpr const char* shown_text = R"(a\x1b[31m\x0a\x9b"\{}%s)";

class Logs : public MirrorTest {
 protected:
  /// A table with that name, whose one row has it as its key and is refused.
  void make_odd_table() {
    const std::string name = "\"a\x1b[31m\n\xc2\x9b\"\"\\{}%s\"";
    app("CREATE TABLE " + name + "(k TEXT PRIMARY KEY); INSERT INTO " + name + " VALUES ('" + odd_text + "')");
    target("CREATE TABLE " + name + "(k text PRIMARY KEY CHECK (k = ''))");
  }
};

TEST_F(Logs, EveryLineIsJsonWithATimeAndALevel) {
  make_odd_table();
  const std::vector<Json> lines = json_lines(once({"--log-format", "json", "-v"}).log);
  for (const Json& line : lines)
    EXPECT_THAT(line.at("time").get<std::string>(), testing::MatchesRegex("20[-0-9]+T[:.0-9]+Z"));
  const auto warning = std::ranges::find_if(lines, [](const Json& line) { return line.at("level") == "warning"; });
  ASSERT_NE(warning, lines.end());
  EXPECT_THAT(warning->at("message").get<std::string>(), HasSubstr(shown_text));
  EXPECT_EQ(lines.back().at("level"), "error");
}

TEST_F(Logs, ErrorsAndTheSummaryOnStderrAreJsonToo) {
  app("CREATE TABLE t(n)");
  for (const Words& mistake : {Words{"--bogus"}, {"--format", "xml"}, {"no\xff.db"}, {"-c", "absent.yaml"}}) {
    Words words{"sync", "--log-format", "json"};
    words.insert(words.begin() + 1, mistake.begin(), mistake.end());
    EXPECT_EQ(json_lines(run(words).log).at(0).at("level"), "error");
  }
  EXPECT_THAT(json_lines(run({"backfill", app.path(), "--log-format", "json"}).log).back().dump(),
              HasSubstr("inserted"));
  EXPECT_TRUE(failed(once({"--log-format", "xml"}), 2, {"--log-format"}));
}

TEST_F(Logs, JsonHasNoProgressLineOnATerminal) {
  app("CREATE TABLE t(n); INSERT INTO t VALUES (1)");
  const auto screen = [&](const std::string& format) {
    return Process(on_terminal({"backfill", app.path(), format + ".jsonl", "--json", "--log-format", format}),
                   directory.path())
        .wait()
        .out;
  };
  EXPECT_THAT(screen("plain"), HasSubstr("\x1b[K"));
  EXPECT_GE(json_lines(screen("json")).size(), 2U);
}

TEST_F(Logs, UsersTextStaysTextInLogsAndResults) {
  make_odd_table();
  for (const std::string& text :
       {once({"-v"}).log, run(command({"status"})).out, run(command({"quarantine", "list"})).out}) {
    EXPECT_THAT(text, HasSubstr(shown_text));
    EXPECT_THAT(text, Not(testing::AnyOf(HasSubstr("\x1b"), HasSubstr("\xc2\x9b"))));
  }
  EXPECT_EQ(result_of(run(command({"status", "--json"})))["tables"][0]["table"], odd_text);
  EXPECT_EQ(result_of(run(command({"quarantine", "list", "--json"})))["rows"][0]["key"], odd_text);
}

}  // namespace
}  // namespace rowtide::test

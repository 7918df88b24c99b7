#include <regex>

#include "support/program.hpp"

namespace rowtide::test {
namespace {

/// The first group of each match.
Words matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  Words found;
  for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match)
    found.push_back(match->str(1));
  return found;
}

using ManPage = ProgramTest;

TEST_F(ManPage, NamesEveryCommandAndFlag) {
  std::string page = read_file(project_root() / "packaging/rowtide.1");
  std::erase(page, '\\');
  const Words flags = matches(page, "(--[a-z-]+)");
  const Words entries = matches(page, R"(\.TP\n\.BI? "?([a-z]+( [a-z]+)?))");
  std::size_t commands = 0;
  for (std::vector<Words> waiting{{}}; !waiting.empty(); ++commands) {
    Words words = waiting.back();
    waiting.pop_back();
    const Words command = words;
    words.emplace_back("--help");
    const std::string help = run(words).out;
    for (const std::string& flag : matches(help, R"(\n  (?:-\w,)?(--[a-z-]+))"))
      EXPECT_THAT(flags, testing::Contains(flag));
    const Words children = matches(help, R"(\n  ([a-z]+) )");
    for (const std::string& child : children) waiting.emplace_back(command).push_back(child);
    if (!children.empty()) continue;
    EXPECT_THAT(entries, testing::Contains(command.size() == 1 ? command.at(0) : command.at(0) + ' ' + command.at(1)));
  }
  EXPECT_GT(commands, 1U);
}

}  // namespace
}  // namespace rowtide::test

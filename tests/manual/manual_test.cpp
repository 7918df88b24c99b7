// What the README and the pages of docs/ show.
#include <regex>
#include <set>

#include "change/text.hpp"
#include "config/load.hpp"
#include "jetstream/cluster.hpp"
#include "kafka/brokers.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> pages() {
  std::vector<fs::path> found{project_root() / "README.md"};
  for (const auto& entry : fs::directory_iterator(project_root() / "docs")) {
    if (entry.path().extension() == ".md") found.push_back(entry.path());
  }
  return found;
}

/// The first group of each match.
Words matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern, std::regex::multiline);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

Words blocks(const fs::path& page, const std::string& language) {
  return matches(read_file(page), "^```" + language + "\n([^`]*)```");
}

std::string replaced(const std::string& text, const std::string& pattern, const std::string& with) {
  return std::regex_replace(text, std::regex(pattern), with);
}

class Manual : public ProgramTest {};

TEST_F(Manual, ItsCommandsRun) {
  const Brokers kafka;
  int commands = 0;
  for (const fs::path& page : pages()) {
    const TemporaryDirectory home;
    Postgres source;
    const Postgres replica;
    const Postgres mirror;
    const Cluster nats;
    const std::string table = "CREATE TABLE orders(id integer PRIMARY KEY); INSERT INTO orders VALUES (1)";
    source(table);
    Sqlite(home / "app.db")(table);
    write_file(home / "shop.yaml", "name: shop\ntables: [{name: orders, class: snapshot}]");
    write_file(home / "pgsink.yaml", "source: {dsn: app.db}\ntarget: {dsn: '" + mirror.url() + "'}");
    for (const std::string& block : blocks(page, "sh")) {
      for (const std::string& shown : matches(block, "^(?:build/release/)?rowtide ([^#\n]*)")) {
        if (shown.contains("/etc/")) continue;
        std::string line = replaced(shown, "^sync (--once )?", "sync --once ");
        line = replaced(line, "^(sync --once|detach) postgres://\\S+", "$1 '" + source.url() + "'");
        line = replaced(line, "postgres://\\S+", "'" + (line.contains(source.url()) ? replica : mirror).url() + "'");
        line = replaced(replaced(line, "nats://\\S+", nats.url()), "kafka://\\S+", kafka.url());
        line = replaced(line, "--replicas \\d", "");
        EXPECT_TRUE(
            succeeded(Process({"bash", "-o", "pipefail", "-c", "\"$0\" " + line, program()}, home.path()).wait()))
            << page.filename() << ": " << shown;
        ++commands;
      }
    }
  }
  EXPECT_GE(commands, 15);
}

TEST_F(Manual, ItsConfigurationsAreAccepted) {
  int configurations = 0;
  for (const fs::path& page : pages()) {
    for (const std::string& block : blocks(page, "yaml")) {
      if (!block.starts_with("source:") && !block.starts_with("target:") && !block.starts_with("tables:")) continue;
      write_file(directory / "shown.yaml", replaced(block, R"(\$\{env:\w+\})", "x"));
      EXPECT_NO_THROW(load_plan({.source = "app.db", .config = directory / "shown.yaml"}, [](const auto&) {
        return Schema{};
      })) << page;
      ++configurations;
    }
  }
  EXPECT_GE(configurations, 4);
}

TEST_F(Manual, ItsLinksLeadSomewhere) {
  for (const fs::path& page : pages()) {
    for (const std::string& link : matches(read_file(page), R"(\]\(([^):]+)\))")) {
      const auto mark = link.find('#');
      const fs::path file = mark == 0 ? page : page.parent_path() / link.substr(0, mark);
      ASSERT_TRUE(fs::exists(file)) << page << ": " << link;
      if (mark == std::string::npos) continue;
      std::set<std::string> anchors;
      for (const std::string& heading : matches(read_file(file), "^#+ (.*)"))
        anchors.insert(lower_case(replaced(replaced(heading, "[^-\\w ]", ""), " ", "-")));
      EXPECT_TRUE(anchors.contains(link.substr(mark + 1))) << page << ": " << link;
    }
  }
}

}  // namespace
}  // namespace rowtide::test

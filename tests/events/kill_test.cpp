// Whatever the application writes, and whenever rowtide is killed, the file's events add up to the source.
#include <map>
#include <set>
#include <thread>

#include "events/lines.hpp"
#include "support/random_writer.hpp"

namespace rowtide::test {
namespace {

/// Rows by key, for each table.
using Replica = std::map<std::string, std::map<Json, Json>>;

Replica replay(const Lines& events) {
  Replica tables;
  std::set<std::string> ids;
  for (const Json& event : events) {
    EXPECT_TRUE(ids.insert(event["event_id"]).second) << event;
    auto& rows = tables[event["table"]];
    if (event["operation"] == "truncate") {
      rows.clear();
    } else if (event["operation"] == "delete") {
      rows.erase(event["primary_key"]);
    } else {
      rows[event["primary_key"]] = event["new_values"];
    }
  }
  return tables;
}

/// As SQLite prints it, whatever type the column has come to have.
std::string printed(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::multiset<std::string> split(const std::string& text) {
  std::multiset<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

class RandomKillsOfAFile : public EventFileTest, public testing::WithParamInterface<int> {};

TEST_P(RandomKillsOfAFile, LeaveEachEventOnce) {
  Random random(GetParam());
  if (GetParam() % 3 == 0) app("PRAGMA journal_mode = delete");
  RandomWriter writer(app, random, 300);
  std::string seen;
  for (int life = 1; life <= 24; ++life) {
    const auto follower = start(command({"sync"}));
    for (int steps = random.below(life + 1); steps > 0; --steps) {
      writer.act();
      std::this_thread::sleep_for(std::chrono::milliseconds{random.below(20)});
    }
    ASSERT_TRUE(failed(follower->stop(SIGKILL), 128 + SIGKILL, {}));
    // What is cut off at a start comes back byte for byte.
    const std::string content = std::filesystem::exists(file) ? read_file(file) : "";
    ASSERT_TRUE(content.starts_with(seen) || seen.starts_with(content));
    if (content.size() > seen.size()) seen = content;
  }
  ASSERT_TRUE(succeeded(once()));
  EXPECT_TRUE(read_file(file).starts_with(seen));

  Replica replica = replay(events());
  for (const std::string& table :
       split(app("SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 't%'"))) {
    std::multiset<std::string> rows;
    for (const auto& [key, row] : replica[table]) {
      rows.insert(printed(row["k"]) + '|' + printed(row["n"]) + '|' + printed(row["body"]));
    }
    EXPECT_TRUE(rows == split(app("SELECT k, n, body FROM " + table))) << table;
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, RandomKillsOfAFile, seeds(3));

}  // namespace
}  // namespace rowtide::test

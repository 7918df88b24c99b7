#include "faults/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "events/lines.hpp"
#include "support/random.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

/// Enough for the server to stream an update of them all, before it commits.
constexpr int first_rows = 800;
constexpr std::array tables{"item", "note"};

std::string insert(const std::string& table, int first, int last) {
  return fmt::format(
      "WITH RECURSIVE n(i) AS (SELECT {} UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
      "INSERT INTO {} SELECT i, 0, 'row ' || i FROM n",
      first, last, table);
}

/// The version of each row, by table and id.
using Versions = std::map<std::string, std::map<int, int>>;

/// Applies an event, unless it does not follow from those before it. Only a log has every version of a row.
bool apply(const Json& event, Versions& versions, bool from_log) {
  auto& rows = versions[event["table"]];
  if (event["operation"] == "truncate") {
    rows.clear();
    return true;
  }
  const int id = event["primary_key"]["id"];
  if (event["operation"] == "delete") return rows.erase(id) == 1;
  const int version = event["new_values"]["version"];
  if (event["operation"] == "insert") return rows.emplace(id, version).second;
  if (!rows.contains(id)) return false;
  const int rise = version - std::exchange(rows[id], version);
  return from_log ? rise == 1 : rise >= 1;
}

}  // namespace

std::string route_name(const testing::TestParamInfo<Route>& route) {
  return fmt::format("{}To{}", route.param.from_sqlite ? "Sqlite" : "Postgres",
                     route.param.to_file ? "File" : "Postgres");
}

Trial::Trial(Route route)
    : source_(route.from_sqlite ? nullptr : std::make_unique<Postgres>()),
      target_(route.to_file ? nullptr : std::make_unique<Postgres>()) {
  for (const char* table : tables) {
    on_source(fmt::format("CREATE TABLE {}(id integer PRIMARY KEY, version integer, body text)", table));
    on_source(insert(table, 1, first_rows));
  }
  // With no key, a row that is applied twice is there twice.
  if (source_ && target_) on_source("ALTER TABLE note DROP CONSTRAINT note_pkey, REPLICA IDENTITY FULL");
}

std::unique_ptr<Process> Trial::start(const Words& words, Words environment) const {
  Words command = std::move(environment);
  command.push_back(program());
  command.insert(command.end(), words.begin(), words.end());
  command.push_back(source_ ? proxy.url(*source_) : app_.path().string());
  command.push_back(target_ ? proxy.url(*target_) : output_file().string());
  return std::make_unique<Process>(command, directory.path());
}

void Trial::change_source() {
  const int last = first_rows + (20 * ++changes_);
  on_source("UPDATE item SET version = version + 1");
  for (const char* table : tables) {
    on_source(insert(table, last - 19, last));
    on_source(fmt::format("UPDATE {0} SET version = version + 1 WHERE id % 90 = 0; DELETE FROM {0} WHERE id % 97 = {1}",
                          table, changes_));
  }
}

std::string Trial::flaw() {
  if (!target_) return flaw_in_events();
  return source_ ? difference(*source_, *target_) : difference(app_, *target_);
}

testing::AssertionResult Trial::catches_up(const Words& flags) {
  Words words{"sync", "--once"};
  words.insert(words.end(), flags.begin(), flags.end());
  const Outcome outcome = start(words)->wait();
  if (outcome.status != 0) return succeeded(outcome);
  const std::string found = flaw();
  return testing::AssertionResult(found.empty()) << found << '\n' << outcome.log;
}

testing::AssertionResult Trial::converges(const Process& follower) {
  std::string found;
  const bool flawless = wait_until([&] { return (found = flaw()).empty(); });
  return testing::AssertionResult(flawless) << found << '\n' << follower.log();
}

std::string Trial::on_source(const std::string& sql) { return source_ ? (*source_)(sql) : app_(sql); }

std::string Trial::flaw_in_events() {
  const std::string text = read_file(output_file());
  if (!text.ends_with('\n')) return "the last line is torn";
  Versions versions;
  std::set<std::string> ids;
  for (const Json& event : parse_lines(text)) {
    if (!ids.insert(event["event_id"]).second) return "repeated: " + event.dump();
    if (!apply(event, versions, source_ != nullptr)) return "out of turn: " + event.dump();
  }
  for (const char* table : tables) {
    std::string rows;
    for (const auto& [id, version] : versions[table]) rows += fmt::format("{}|{}\n", id, version);
    if (rows != on_source(fmt::format("SELECT id, version FROM {} ORDER BY id", table)) + '\n') {
      return fmt::format("the events do not add up to {}", table);
    }
  }
  return "";
}

testing::AssertionResult ends_with_one_error(const Outcome& outcome, const Words& texts) {
  const std::size_t error = outcome.log.find("error: ");
  if (error == std::string::npos || error != outcome.log.rfind("error: ")) {
    return testing::AssertionFailure() << "not one error, with status " << outcome.status << '\n' << outcome.log;
  }
  return failed({.status = outcome.status, .log = outcome.log.substr(error)}, 1, texts);
}

void strike_steps(Route route, const FaultyRun& run) {
  // One number for the first copy, and one for the run after it.
  using Steps = std::array<int, 2>;
  int strikes = 0;
  const auto attempt = [&](const Steps& faults) {
    SCOPED_TRACE(fmt::format("step {} of the first copy, and step {} of a later run", faults[0], faults[1]));
    Trial trial(route);
    Steps reached{};
    for (std::size_t phase = 0; phase < faults.size() && !testing::Test::HasFailure(); ++phase) {
      trial.change_source();
      reached.at(phase) = run(trial, faults.at(phase));
      if (faults.at(phase) == never) continue;
      strikes += reached.at(phase) >= faults.at(phase) ? 1 : 0;
      trial.change_source();
      EXPECT_TRUE(trial.catches_up());
    }
    return reached;
  };

  Steps all = attempt({never, never});
  // A later run may have no step of this kind.
  for (int& steps : all) steps = std::max(steps, 1);
  if (is_long_run()) {
    for (int step = 0; step < std::ranges::max(all) && !testing::Test::HasFailure(); ++step) {
      attempt({1 + (step % all[0]), 1 + (step % all[1])});
    }
  } else {
    Random random(testing::GTEST_FLAG(random_seed));
    for (int sample = 0; sample < 2; ++sample) attempt({1 + random.below(all[0]), 1 + random.below(all[1])});
  }
  testing::Test::RecordProperty("strikes", strikes);
  EXPECT_GT(strikes, 0);
}

}  // namespace rowtide::test

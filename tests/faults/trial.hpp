// One pipeline of any kind, the application that writes its source, and the judge of its target.
#pragma once

#include <climits>
#include <functional>
#include <memory>
#include <string>

#include "faults/proxy.hpp"
#include "support/program.hpp"
#include "support/sqlite.hpp"

namespace rowtide::test {

struct Route {
  bool from_sqlite = false;
  bool to_file = false;
};

constexpr Route sqlite_to_postgres{.from_sqlite = true};
constexpr Route sqlite_to_file{.from_sqlite = true, .to_file = true};
constexpr Route postgres_to_postgres{};
constexpr Route postgres_to_file{.to_file = true};

std::string route_name(const testing::TestParamInfo<Route>& route);

class Trial {
 public:
  /// The source starts with rows. rowtide reaches every database through `proxy`.
  explicit Trial(Route route);

  /// Starts rowtide with `words`, the source and the target. `environment` has words such as `NAME=value`.
  [[nodiscard]] std::unique_ptr<Process> start(const Words& words, Words environment = {}) const;
  /// Inserts, updates and deletes, in several transactions.
  void change_source();
  /// What the target has lost or repeated. Empty if nothing.
  std::string flaw();
  /// `sync --once` succeeds, and leaves no flaw.
  testing::AssertionResult catches_up(const Words& flags = {});
  /// A running `sync` comes to leave no flaw.
  testing::AssertionResult converges(const Process& follower);

  [[nodiscard]] std::filesystem::path state_folder() const { return directory / "state"; }
  [[nodiscard]] std::filesystem::path output_file() const { return directory / "out.jsonl"; }

  TemporaryDirectory directory;

 private:
  std::string on_source(const std::string& sql);
  std::string flaw_in_events();

  Sqlite app_{directory / "app.db"};
  std::unique_ptr<Postgres> source_;
  std::unique_ptr<Postgres> target_;
  int changes_ = 0;

 public:
  /// Last, so that its connections end before the databases are dropped.
  Proxy proxy;
};

/// The run ended with status 1 and one error, which has each of `texts`.
testing::AssertionResult ends_with_one_error(const Outcome& outcome, const Words& texts);

/// A step that no run reaches.
constexpr int never = INT_MAX;

/// Runs rowtide with a fault at the given step, and returns how many steps it reached.
using FaultyRun = std::function<int(Trial&, int step)>;

/// Counts the steps of a first copy and of a later run, and then strikes some of each: all of them, if
/// ROWTIDE_TEST_SEEDS asks for a long run. After each fault the source changes, and the next run must catch up.
void strike_steps(Route route, const FaultyRun& run);

}  // namespace rowtide::test

// A kill or a full disk at any write, sync or rename of rowtide's own files loses and repeats nothing.
#include <algorithm>

#include "faults/trial.hpp"

namespace rowtide::test {
namespace {

struct DiskRun {
  Outcome outcome;
  int steps = 0;
};

/// `sync --once` under disk_shim.cpp, which counts the steps on files under `path`.
DiskRun run_with_shim(const Trial& trial, const std::filesystem::path& path, int step, Words environment = {}) {
  const TemporaryDirectory notes;
  environment.insert(environment.end(), {"LD_PRELOAD=" + (get_build_directory() / "tests/libdisk_shim.so").string(),
                                         "FAULT_PATH=" + path.string(), "FAULT_JOURNAL=" + (notes / "journal").string(),
                                         "FAULT_STEP=" + std::to_string(step)});
  return {trial.start({"sync", "--once"}, environment)->wait(),
          static_cast<int>(std::ranges::count(read_file(notes / "journal"), '\n'))};
}

int fill_disk(Trial& trial, const std::filesystem::path& path, int step) {
  const auto [outcome, steps] = run_with_shim(trial, path, step, {"FAULT_DISK_FULL=yes"});
  if (outcome.status == 0) {
    EXPECT_EQ(trial.flaw(), "") << outcome.log;
  } else {
    EXPECT_TRUE(ends_with_one_error(outcome, {path, "space"}));
  }
  return steps;
}

/// Between two PostgreSQL databases, all state is in those.
using LocalState = testing::TestWithParam<Route>;

TEST_P(LocalState, SurvivesAKillAtAnyStep) {
  strike_steps(GetParam(), [](Trial& trial, int step) {
    const auto [outcome, steps] = run_with_shim(trial, trial.directory.path(), step);
    EXPECT_TRUE(failed(outcome, steps >= step ? 128 + SIGKILL : 0, {}));
    return steps;
  });
}

TEST_P(LocalState, SurvivesAFullDiskAtAnyStep) {
  strike_steps(GetParam(), [](Trial& trial, int step) { return fill_disk(trial, trial.state_folder(), step); });
}

INSTANTIATE_TEST_SUITE_P(Faults, LocalState, testing::Values(sqlite_to_postgres, sqlite_to_file, postgres_to_file),
                         route_name);

using OutputFile = testing::TestWithParam<Route>;

TEST_P(OutputFile, SurvivesAFullDiskAtAnyStep) {
  strike_steps(GetParam(), [](Trial& trial, int step) { return fill_disk(trial, trial.output_file(), step); });
}

INSTANTIATE_TEST_SUITE_P(Faults, OutputFile, testing::Values(sqlite_to_file, postgres_to_file), route_name);

}  // namespace
}  // namespace rowtide::test

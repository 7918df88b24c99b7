#pragma once

#include "support/replay.hpp"
#include "support/replica.hpp"

namespace rowtide::test {

/// A fixture with two pipelines from `source`: one into `target`, and one into a file of events.
class TwoTargetsTest : public ReplicaTest {
 protected:
  [[nodiscard]] Words build_command(Words command, const std::string& target_address) const {
    command.append_range(Words{source.url(), target_address});
    command.append_range(flags);
    return command;
  }

  [[nodiscard]] Lines read_events() const { return parse_lines(read_file(events_path)); }

  /// `sync --once` succeeds for both, and leaves the tables and the replayed events equal to the source.
  testing::AssertionResult sync_and_compare() {
    if (testing::AssertionResult result = replicates(flags); !result) return result << "in the table target";
    const Outcome outcome = run(build_command({"sync", "--once"}, events_path));
    if (outcome.status != 0) return succeeded(outcome) << "in the event target";
    const std::string mismatch = find_replay_mismatch(source, read_events());
    return testing::AssertionResult(mismatch.empty()) << mismatch << '\n' << outcome.log;
  }

  Words flags;
  std::filesystem::path events_path = directory / "events.jsonl";
};

}  // namespace rowtide::test

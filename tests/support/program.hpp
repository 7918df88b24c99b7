// Runs the built program as a user would.
#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>

#include "support/process.hpp"

namespace rowtide::test {

using testing::HasSubstr;
using testing::Not;

/// The rowtide of this build, or the one that ROWTIDE_TEST_PROGRAM names.
std::filesystem::path program();

/// The program's status is zero.
testing::AssertionResult succeeded(const Outcome& outcome);
/// Its status is `status`, and its log has each of `texts`.
testing::AssertionResult failed(const Outcome& outcome, int status, const Words& texts);

/// A fixture with a working directory, which also holds the state.
class ProgramTest : public testing::Test {
 protected:
  [[nodiscard]] std::unique_ptr<Process> start(const Words& arguments) const;
  [[nodiscard]] Outcome run(const Words& arguments) const { return start(arguments)->wait(); }

  TemporaryDirectory directory;
};

/// A fixture for one pipeline.
class PipelineTest : public ProgramTest {
 protected:
  [[nodiscard]] virtual std::string source_address() const = 0;
  [[nodiscard]] virtual std::string target_address() const = 0;

  /// Later commands get this YAML with `-c`.
  void configure(const std::string& yaml);
  /// `words`, then the source, the target and the configuration.
  [[nodiscard]] Words command(Words words) const;
  /// `sync --once`
  [[nodiscard]] Outcome once(const Words& flags = {}) const;
  /// `sync`, once it has caught up.
  [[nodiscard]] std::unique_ptr<Process> follow(const Words& flags = {}) const;

 private:
  bool configured_ = false;
};

}  // namespace rowtide::test

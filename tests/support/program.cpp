#include "support/program.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace rowtide::test {
namespace {

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

std::filesystem::path program() {
  const char* other = ::secure_getenv("ROWTIDE_TEST_PROGRAM");
  return other != nullptr ? other : get_build_directory() / "rowtide";
}

testing::AssertionResult succeeded(const Outcome& outcome) { return failed(outcome, 0, {}); }

testing::AssertionResult failed(const Outcome& outcome, int status, const Words& texts) {
  const auto is_logged = [&](const std::string& text) { return outcome.log.contains(text); };
  return testing::AssertionResult(outcome.status == status && std::ranges::all_of(texts, is_logged))
         << "status " << outcome.status << '\n'
         << outcome.log << outcome.out.substr(0, 2000);
}

std::unique_ptr<Process> ProgramTest::start(const Words& arguments) const {
  return std::make_unique<Process>(joined({program()}, arguments), directory.path());
}

void PipelineTest::configure(const std::string& yaml) {
  write_file(directory / "test.yaml", yaml);
  configured_ = true;
}

Words PipelineTest::command(Words words) const {
  words = joined(std::move(words), {source_address(), target_address()});
  return configured_ ? joined(words, {"-c", "test.yaml"}) : words;
}

Outcome PipelineTest::once(const Words& flags) const { return run(joined(command({"sync", "--once"}), flags)); }

std::unique_ptr<Process> PipelineTest::follow(const Words& flags) const {
  auto follower = start(joined(command({"sync"}), flags));
  const auto follows = [&] { return follower->log().contains("following"); };
  if (!wait_until([&] { return follows() || !follower->running(); }) || !follows()) {
    throw std::runtime_error("sync does not catch up: " + follower->log());
  }
  return follower;
}

}  // namespace rowtide::test

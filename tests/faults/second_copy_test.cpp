// A second rowtide for the same pipeline is turned away, and does the first no harm.
#include "faults/trial.hpp"

namespace rowtide::test {
namespace {

class SecondCopy : public testing::TestWithParam<Route> {
 protected:
  void expect_refusal(const Words& words) {
    const auto first = trial.start({"sync"});
    ASSERT_TRUE(first->logs("following")) << first->log();
    const auto second = trial.start(words);
    trial.change_source();
    EXPECT_TRUE(ends_with_one_error(second->wait(), {"another rowtide", "Stop that one"}));
    trial.change_source();
    EXPECT_TRUE(trial.converges(*first));
    const Outcome outcome = first->stop();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.log, Not(HasSubstr("retrying")));
  }

  Trial trial{GetParam()};
};

TEST_P(SecondCopy, IsRefused) { expect_refusal({"sync"}); }

TEST_P(SecondCopy, WithAnotherStateDirectoryIsRefused) {
  expect_refusal({"sync", "--state-dir", "other"});
  // With the first one gone, a database can tell the second where to carry on. A file cannot.
  trial.change_source();
  if (GetParam().to_file) {
    EXPECT_TRUE(ends_with_one_error(trial.start({"sync", "--state-dir", "other"})->wait(), {"no record of writing"}));
  } else {
    EXPECT_TRUE(trial.catches_up({"--state-dir", "other"}));
  }
  trial.change_source();
  EXPECT_TRUE(trial.catches_up());
}

INSTANTIATE_TEST_SUITE_P(Faults, SecondCopy,
                         testing::Values(sqlite_to_postgres, sqlite_to_file, postgres_to_postgres, postgres_to_file),
                         route_name);

}  // namespace
}  // namespace rowtide::test

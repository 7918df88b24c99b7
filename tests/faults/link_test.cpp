// The server has made a change that lasts, and rowtide does not get to hear of it.
#include "faults/trial.hpp"

namespace rowtide::test {
namespace {

using Fault = Proxy::Fault;

auto routes_with_a_server() { return testing::Values(sqlite_to_postgres, postgres_to_postgres, postgres_to_file); }

using Commit = testing::TestWithParam<Route>;

TEST_P(Commit, SurvivesAKillAtAnyStep) {
  strike_steps(GetParam(), [](Trial& trial, int step) {
    trial.proxy.arm(Fault::link_hangs, step);
    const auto run = trial.start({"sync", "--once"});
    EXPECT_TRUE(wait_until([&] { return trial.proxy.steps() >= step || !run->running(); })) << run->log();
    const Outcome outcome = run->stop(SIGKILL);
    EXPECT_THAT(outcome.status, testing::AnyOf(0, 128 + SIGKILL)) << outcome.log;
    trial.proxy.heal();
    return trial.proxy.steps();
  });
}

TEST_P(Commit, SurvivesALostReplyAtAnyStep) {
  strike_steps(GetParam(), [](Trial& trial, int step) {
    trial.proxy.arm(Fault::cut, step);
    EXPECT_TRUE(trial.catches_up());
    trial.proxy.heal();
    return trial.proxy.steps();
  });
}

INSTANTIATE_TEST_SUITE_P(Faults, Commit, routes_with_a_server(), route_name);

class Hang : public testing::TestWithParam<Route> {
 protected:
  /// A follower whose next commit meets the fault. Without a target database, that is one of its start.
  std::unique_ptr<Process> follow_into(Fault fault) {
    if (GetParam().to_file) trial.proxy.arm(fault, 1);
    auto follower = trial.start({"sync"});
    if (!GetParam().to_file) {
      EXPECT_TRUE(follower->logs("following")) << follower->log();
      trial.proxy.arm(fault, 1);
    }
    trial.change_source();
    EXPECT_TRUE(wait_until([&] { return trial.proxy.steps() > 0; })) << follower->log();
    return follower;
  }

  Trial trial{GetParam()};
};

TEST_P(Hang, OfALinkIsLeftBehindWithItsLocks) {
  const auto follower = follow_into(Fault::link_hangs);
  ASSERT_TRUE(follower->logs("stopped answering")) << follower->log();
  trial.change_source();
  EXPECT_TRUE(trial.converges(*follower));
}

TEST_P(Hang, OfTheServerIsReportedAndOutlasted) {
  const auto follower = follow_into(Fault::server_hangs);
  ASSERT_TRUE(follower->logs("retrying")) << follower->log();
  trial.proxy.heal();
  trial.change_source();
  EXPECT_TRUE(trial.converges(*follower));
}

TEST_P(Hang, DoesNotKeepASignalFromStoppingTheRun) {
  EXPECT_TRUE(succeeded(follow_into(Fault::server_hangs)->stop()));
  trial.proxy.heal();
  EXPECT_TRUE(trial.catches_up());
}

INSTANTIATE_TEST_SUITE_P(Faults, Hang, routes_with_a_server(), route_name);

}  // namespace
}  // namespace rowtide::test

// Whatever the application writes, and whenever rowtide is killed, the copy ends equal to the source.
#include <thread>

#include "support/mirror.hpp"
#include "support/random_writer.hpp"

namespace rowtide::test {
namespace {

class RandomKills : public MirrorTest, public testing::WithParamInterface<int> {};

TEST_P(RandomKills, EndWithTheCopyEqual) {
  Random random(GetParam());
  if (GetParam() % 3 == 0) app("PRAGMA journal_mode = delete");
  RandomWriter writer(app, random, 1000);
  for (int life = 1; life <= 24; ++life) {
    const auto follower = start(command({"sync"}));
    for (int steps = random.below(25); steps > 0; --steps) {
      writer.act();
      std::this_thread::sleep_for(std::chrono::milliseconds{random.below(20)});
    }
    if (life % 12 == 0) {
      ASSERT_TRUE(converges(*follower));
    }
    ASSERT_TRUE(failed(follower->stop(SIGKILL), 128 + SIGKILL, {}));
    if (random.one_in(12)) std::filesystem::remove_all(directory / "state");
    if (life % 12 == 6) {
      ASSERT_TRUE(mirrors());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, RandomKills, seeds(3));

}  // namespace
}  // namespace rowtide::test

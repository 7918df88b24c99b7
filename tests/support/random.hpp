#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <initializer_list>
#include <random>
#include <string>

namespace rowtide::test {

/// A seeded generator for property tests.
class Random {
 public:
  explicit Random(int seed) : engine_(static_cast<unsigned>(seed)) {}

  /// From 0 to `limit` - 1.
  int below(int limit) { return std::uniform_int_distribution{0, limit - 1}(engine_); }
  bool one_in(int times) { return below(times) == 0; }
  std::string pick(std::initializer_list<std::string> choices) {
    return *std::next(choices.begin(), below(static_cast<int>(choices.size())));
  }

 private:
  std::mt19937 engine_;
};

inline bool is_long_run() { return ::secure_getenv("ROWTIDE_TEST_SEEDS") != nullptr; }

/// The seeds from 1 to `usual`, or to ROWTIDE_TEST_SEEDS for a longer run.
inline auto seeds(int usual) {
  const char* seed_count = ::secure_getenv("ROWTIDE_TEST_SEEDS");
  return testing::Range(1, 1 + (seed_count != nullptr ? std::stoi(seed_count) : usual));
}

}  // namespace rowtide::test

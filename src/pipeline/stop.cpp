#include "pipeline/stop.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace rowtide {
namespace {

struct StopState {
  std::atomic<bool> requested = false;
  std::mutex mutex;
  std::condition_variable changed;
};

/// Never destroyed: the thread that waits for signals runs on while the process exits.
StopState& state() {
  static StopState& instance = *new StopState;
  return instance;
}

}  // namespace

void request_stop() {
  const std::scoped_lock lock(state().mutex);
  state().requested = true;
  state().changed.notify_all();
}

bool stop_requested() { return state().requested; }

void throw_if_stopped() {
  if (stop_requested()) throw Stopped{};
}

void pause_for(std::chrono::nanoseconds duration) {
  std::unique_lock lock(state().mutex);
  if (state().changed.wait_for(lock, duration, stop_requested)) throw Stopped{};
}

}  // namespace rowtide

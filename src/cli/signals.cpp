#include "cli/signals.hpp"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "observe/log.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::cli {

void stop_on_signals(Exit status) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed pipe or a file size limit is then an error from write(), with a message.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));

  std::thread([signals, status] {
    while (sigwaitinfo(&signals, nullptr) < 0) {
    }
    request_stop();
    constexpr timespec grace{.tv_sec = 4, .tv_nsec = 0};
    // A debugger, or SIGSTOP, interrupts the wait without ending the grace.
    while (sigtimedwait(&signals, nullptr, &grace) < 0 && errno == EINTR) {
    }
    log::info("stopping without waiting any longer; the next run carries on from here");
    std::quick_exit(static_cast<int>(status));
  }).detach();
}

}  // namespace rowtide::cli

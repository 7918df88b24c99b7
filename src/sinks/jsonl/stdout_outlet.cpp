#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "sinks/jsonl/line_buffer.hpp"
#include "sinks/jsonl/outlets.hpp"

namespace rowtide::jsonl {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds initial_backoff{50};
constexpr std::chrono::microseconds max_backoff{10'000};
constexpr std::chrono::seconds stop_timeout{1};

class StdoutOutlet final : public events::Outlet {
 public:
  [[nodiscard]] std::string identity() const override { return "-"; }
  [[nodiscard]] events::OutletTraits traits() const override { return {}; }

  std::optional<std::string> open(const std::string& /*mark*/) override { return std::nullopt; }
  bool was_replaced() override {
    throw_if_reader_left();
    return false;
  }

  void send(const events::Record& record) override {
    if (lines_.add(record)) write();
  }

  std::string flush() override {
    write();
    return "";
  }

  void sync() override {
    if (S_ISREG(mode_)) out_.sync();
    if (S_ISFIFO(mode_) || S_ISSOCK(mode_)) wait_for_reader();
  }

  /// Half a line cannot be taken back, but it need not spoil the next one.
  void retract() override {
    if (lines_.discard()) out_.write("\n");
  }

 private:
  void write() {
    try {
      lines_.write_to(out_);
    } catch (const Error&) {
      throw_if_reader_left();
      throw;
    }
  }

  /// Bytes that are still in the pipe are lost if the reader dies, so no checkpoint may cover them.
  void wait_for_reader() const {
    auto deadline = Clock::time_point::max();
    for (auto backoff = initial_backoff; get_unread_bytes() != 0; backoff = std::min(2 * backoff, max_backoff)) {
      // The reader may have read the rest just before it closed the pipe.
      if (poll_errors() != 0 && get_unread_bytes() != 0) throw events::ReaderLeft{};
      if (stop_requested()) deadline = std::min(deadline, Clock::now() + stop_timeout);
      if (Clock::now() > deadline) throw Stopped{};
      std::this_thread::sleep_for(backoff);
    }
    // A socket discards its unread bytes when the peer closes it, and reports ECONNRESET.
    if (S_ISSOCK(mode_) && (poll_errors() & POLLERR) != 0) throw events::ReaderLeft{};
  }

  [[nodiscard]] int get_unread_bytes() const {
    int byte_count = 0;
    return ::ioctl(out_.descriptor(), S_ISFIFO(mode_) ? FIONREAD : TIOCOUTQ, &byte_count) == 0 ? byte_count : 0;
  }

  [[nodiscard]] int poll_errors() const {
    pollfd watched{.fd = out_.descriptor()};
    return ::poll(&watched, 1, 0) > 0 ? watched.revents & (POLLERR | POLLHUP) : 0;
  }

  void throw_if_reader_left() const {
    if (poll_errors() != 0) throw events::ReaderLeft{};
  }

  File out_{::dup(STDOUT_FILENO), "stdout"};
  mode_t mode_ = out_.status().st_mode;
  LineBuffer lines_;
};

}  // namespace

std::unique_ptr<events::Outlet> make_stdout_outlet() { return std::make_unique<StdoutOutlet>(); }

}  // namespace rowtide::jsonl

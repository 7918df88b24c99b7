#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "rowtide/pgoutput/client.hpp"

namespace rowtide::pgsource {

/// Reads the stream on a thread of its own, so that the server decodes while the sink works, and hears from rowtide
/// however long the sink stalls.
class Receiver {
 public:
  using Clock = std::chrono::steady_clock;

  /// Starts the client. With `fetch_end`, the messages up to there
  /// come by fetch().
  Receiver(const Plan& plan, std::unique_ptr<pgoutput::Client> client, pgoutput::StreamOptions options,
           std::optional<Lsn> fetch_end);

  /// A keepalive after which the server begins anew: it sends each transaction that is unfinished from its start.
  static bool is_seam(const pgoutput::Received& message) { return message.sent_at == Instant{}; }

  /// Whether a message is there within `limit`. Throws if the stream has failed.
  bool wait(std::chrono::milliseconds limit);
  /// After wait() said that there is one. Valid until the next call of either.
  pgoutput::Received next();
  /// The last message had arrived by then.
  [[nodiscard]] Clock::time_point arrived_by() const { return current_.closed_at; }
  void acknowledge(Lsn position) { acknowledged_ = position; }

 private:
  struct Chunk {
    std::string bytes;
    Clock::time_point closed_at;
  };

  void run(std::optional<Lsn> fetch_end, const std::stop_token& stop) noexcept;
  void fetch_backlog(Lsn end, const std::stop_token& stop);
  /// Throws if the open stream blocks the source, whatever the sink is waiting for: as its synchronous standby, or
  /// during a shutdown. That ends ordinary sessions first, and then waits for each sender's WAL to be acknowledged.
  void check_source();
  void hand_over(std::string& bytes, const std::stop_token& stop);

  const Plan& plan_;
  std::unique_ptr<pgoutput::Client> client_;
  std::optional<pg::Connection> monitor_;
  Clock::time_point last_check_ = Clock::now();
  pgoutput::StreamOptions options_;
  bool is_started_ = false;
  std::atomic<Lsn> acknowledged_;
  Chunk current_;
  std::string_view unread_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Chunk> queue_;
  std::size_t queued_bytes_ = 0;
  /// The reader has waited for more than there is.
  bool is_starved_ = false;
  std::exception_ptr failure_;
  // Last, so that it is joined while the rest still exists.
  std::jthread thread_;
};

}  // namespace rowtide::pgsource

#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "nats/stream.hpp"
#include "rowtide/value.hpp"

namespace rowtide::nats {

struct StoredMessage {
  Message message;
  Sequence sequence = 0;
  Instant stored_at;
  /// How many more the server has for this reader.
  std::uint64_t pending = 0;
};

/// Reads a stream's messages on one subject, in order. The place is kept here, so the server's consumer may come and
/// go.
class Reader {
 public:
  Reader(const Stream& stream, std::string subject, Sequence after)
      : stream_(stream), subject_(std::move(subject)), last_(after) {}

  /// Nothing if none comes in time.
  std::optional<StoredMessage> next(std::chrono::milliseconds limit);
  /// For a message that the stream is known to have. Throws if none comes.
  StoredMessage await_next();

 private:
  using Clock = std::chrono::steady_clock;

  void attach();
  void pull();

  const Stream& stream_;
  std::string subject_;
  Sequence last_;
  std::optional<Inbox> inbox_;
  std::string pull_subject_;
  /// By the consumer's own count, which shows a message that was lost on the way.
  std::uint64_t received_ = 0;
  /// What is left of the last pull.
  int expected_ = 0;
  Clock::time_point pulled_at_;
};

}  // namespace rowtide::nats

#pragma once

#include <cstddef>
#include <deque>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "nats/stream.hpp"

namespace rowtide::nats {

using Header = std::pair<const char*, std::string>;

/// Publishes ahead of the acknowledgements. After one failure, drain() throws it again.
class Publisher {
 public:
  explicit Publisher(const Stream& stream) : stream_(stream), inbox_(stream.connection()) {}

  void publish(const std::string& subject, std::string_view body, std::span<const Header> headers = {});
  /// Returns once the stream has every message.
  void drain() { await(0, 0); }
  /// Of the latest message that was acknowledged.
  [[nodiscard]] Sequence last_stored() const { return last_stored_; }

 private:
  /// Until no more than this is on its way.
  void await(std::size_t messages, std::size_t bytes);
  void take_acknowledgement();

  const Stream& stream_;
  Inbox inbox_;
  /// The size of each message that is on its way.
  std::deque<std::size_t> sizes_;
  std::size_t bytes_ = 0;
  Sequence last_stored_ = 0;
  std::exception_ptr failure_;
};

}  // namespace rowtide::nats

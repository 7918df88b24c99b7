#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "nats/connection.hpp"
#include "rowtide/error.hpp"

namespace rowtide::nats {

/// The place of a message in its stream, from 1.
using Sequence = std::uint64_t;

struct StreamState {
  /// Tells it from an earlier stream of the same name. Empty unless rowtide created it.
  std::string id;
  /// What its subjects start with, up to and with the last dot.
  std::string prefix;
  Sequence first = 0;
  Sequence last = 0;
  /// Messages between those two have been removed.
  bool has_holes = false;
  /// Of one message, with its headers.
  std::size_t most_bytes = 0;

  [[nodiscard]] bool replaces(const std::string& earlier_id) const {
    return !id.empty() && !earlier_id.empty() && id != earlier_id;
  }
};

/// What a stream is called as one end of a pipeline. NATS gives a cluster no lasting name, so it is the stream's alone.
std::string identity_of(const std::string& url);

/// One JetStream stream, which need not exist.
class Stream {
 public:
  Stream(const std::string& url, const Properties& properties);

  [[nodiscard]] const std::string& name() const { return address_.name; }
  [[nodiscard]] const Connection& connection() const { return connection_; }

  /// Nothing if there is no such stream. Throws if it has settings under which rowtide would lose changes.
  [[nodiscard]] std::optional<StreamState> state() const;
  /// The same, but throws an error of that kind if there is no such stream.
  [[nodiscard]] StreamState existing_state(ErrorKind if_missing) const;
  /// Another process may be doing the same.
  void create(int replicas) const;
  /// Null if the stream has none on that subject, which may have wildcards.
  [[nodiscard]] Message last_on(const std::string& subject) const;
  /// Returns once the message is stored.
  void publish(const std::string& subject, std::string_view body) const;

  /// Makes a pull consumer that the server removes when it has been idle that long, and returns its name.
  [[nodiscard]] std::string add_consumer(const std::string& subject, Sequence start, std::chrono::seconds life) const;

 private:
  void require(natsStatus status, jsErrCode code, std::string_view action) const;

  BrokerAddress address_;
  Connection connection_;
  Owned<jsCtx, jsCtx_Destroy> context_;
};

}  // namespace rowtide::nats

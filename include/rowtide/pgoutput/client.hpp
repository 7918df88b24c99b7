/// \file
/// The client: a replication connection, its slots, keepalives and acknowledgements.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "rowtide/lsn.hpp"
#include "rowtide/pgoutput/types.hpp"

namespace rowtide::pgoutput {

/// How long a slot lasts.
enum class SlotLife : std::uint8_t {
  persistent,  ///< Until it is dropped. It keeps the server from removing the log that it has not acknowledged.
  temporary,   ///< Until the client goes.
};

/// Where a new slot starts.
struct SlotStart {
  Lsn position{};        ///< It has every transaction that commits from here on.
  std::string snapshot;  ///< For `SET TRANSACTION SNAPSHOT`: all earlier ones. Valid until the client's next call.
};

/// What to stream. An option that the server is too old for is left out.
struct StreamOptions {
  std::string slot;         ///< The slot's name.
  std::string publication;  ///< The publication's name.
  Lsn from{};               ///< Transactions that ended by here are skipped. Zero is what the slot has acknowledged.
  bool binary = false;      ///< Values in binary form; see ValueReader::reads_binary().
  bool streaming = true;    ///< Large transactions in blocks, before they commit.
  bool messages = true;     ///< Logical messages too.
  bool two_phase = false;   ///< Prepared transactions when they are prepared.
};

/// One message from the server.
struct Received {
  Lsn position{};         ///< Where it was logged. For a keepalive, how far the server has read.
  Instant sent_at;        ///< By the server's clock.
  std::string_view data;  ///< For Parser::parse(); empty for a keepalive. Valid until the next receive().
};

/// For one thread at a time. Failures throw an Error, of the kind `transient` if connecting again may help.
class Client {
 public:
  /// Connects. `address` is a URL or `keyword=value` pairs, as for libpq.
  explicit Client(const std::string& address);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  /// Sends the last acknowledgement and lets go of the slot, if the server answers within a second.
  ~Client();

  /// Waits for the transactions that are running to end.
  SlotStart create_slot(const std::string& name, SlotLife life);
  /// Not while streaming.
  void drop_slot(const std::string& name);
  /// A look-up for a Decoder. It opens a connection of its own when it is first needed.
  [[nodiscard]] TypeLookup type_lookup() const;

  /// Starts the stream.
  void start(const StreamOptions& options);
  /// The next message, or nothing after `limit`. Throws if the server has fallen silent.
  std::optional<Received> receive(std::chrono::milliseconds limit);
  /// Lets the server forget the transactions that ended by `position`. Call it only once they are durable.
  void acknowledge(Lsn position);
  /// Keeps the server from hanging up. Call it about once a second while not calling receive().
  void keep_alive();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace rowtide::pgoutput

#include "rowtide/pgoutput/client.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <thread>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/postgres_time.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"
#include "pg/connection.hpp"
#include "pg/plugin_options.hpp"
#include "pg/type_lookup.hpp"

namespace rowtide::pgoutput {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto status_interval = 500ms;
/// A busy server still answers within half of its own timeout, which the session caps.
constexpr auto longest_silence = 30s;
/// Smaller blocks of a large transaction let the reader work while the server decodes. The search path decides which
/// `regclass` values have a schema.
constexpr const char* session_limits = R"(
  SET search_path = pg_catalog;
  SELECT set_config(name, CASE setting WHEN '0' THEN most ELSE least(setting::int, most) END::text, false)
  FROM pg_settings JOIN (VALUES ('wal_sender_timeout', 30000), ('logical_decoding_work_mem', 4096)) limits(name, most)
  USING (name))";

/// A reader that is woken for each message takes the server's processor from it. Under a flood, this one naps instead.
class Pacer {
 public:
  /// A Unix socket holds only a few hundred messages. Over TCP they run together, which spares the server more.
  explicit Pacer(std::string_view host) : nap_(host.starts_with('/') || host.starts_with('@') ? 200us : 2ms) {}

  void took(std::size_t bytes) {
    bytes_ += bytes;
    ++streak_;
  }

  void before_read() {
    if (streak_ > flood_messages && bytes_ < full_read_bytes) std::this_thread::sleep_for(nap_);
    bytes_ = 0;
  }

  void ran_dry() { streak_ = 0; }

 private:
  static constexpr std::size_t flood_messages = 24;
  static constexpr std::size_t full_read_bytes = 8 * kibibyte;

  std::chrono::microseconds nap_;
  std::size_t bytes_ = 0;
  std::size_t streak_ = 0;
};

}  // namespace

class Client::State {
 public:
  explicit State(const std::string& text) : address(text), connection(address, pg::Purpose::replication) {
    connection.execute(session_limits);
  }

  pg::Address address;
  pg::Connection connection;
  Lsn acknowledged{};
  bool streaming = false;

  std::optional<Received> receive(std::chrono::milliseconds limit) {
    for (std::optional<Clock::time_point> deadline;;) {
      if (auto message = take()) return message;
      if (!deadline) deadline = Clock::now() + limit;
      keep_alive();
      // A caller that will not wait wants to hand on what it has; the nap can come afterwards.
      if (limit == 0ms && std::exchange(has_taken_, false)) return std::nullopt;
      pacer_.before_read();
      connection.read_input();
      if (auto message = take()) return message;
      pacer_.ran_dry();
      if (Clock::now() >= *deadline) return std::nullopt;
      listen(std::min<Clock::duration>(*deadline - Clock::now(), status_interval));
    }
  }

  void keep_alive() {
    if (Clock::now() - reported_at_ >= status_interval) report();
  }

  void report() {
    std::string status = "r";
    for (int written_flushed_applied = 0; written_flushed_applied < 3; ++written_flushed_applied) {
      put_int(status, static_cast<std::uint64_t>(acknowledged));
    }
    put_int(status, (now() - postgres_day_zero).count());
    // The reply shows that the link is alive, and how far the server has read.
    status += '\1';
    connection.put_copy_data(status);
    connection.flush();
    reported_at_ = Clock::now();
  }

  void stop() {
    report();
    PQputCopyEnd(connection.get(), nullptr);
    connection.flush();
    for (const auto deadline = Clock::now() + 1s; Clock::now() < deadline;) {
      const pg::CopyRow row = connection.poll_copy_row();
      if (row.is_end() && PQisBusy(connection.get()) == 0) return;
      if (!row.bytes().empty()) continue;
      connection.wait(POLLIN, 50ms);
      connection.read_input();
    }
  }

 private:
  std::optional<Received> take() {
    row_ = connection.poll_copy_row();
    if (row_.is_end()) {
      streaming = false;
      connection.finish();
      fail(ErrorKind::transient, "the source ended the replication stream; it may be shutting down");
    }
    if (row_.bytes().empty()) return std::nullopt;
    silence_ = {};
    has_taken_ = true;
    pacer_.took(row_.bytes().size());
    ByteReader reader(row_.bytes());
    const bool is_keepalive = reader.take(1) == "k";
    Received message{.position = Lsn{reader.take_int<std::uint64_t>()}};
    if (!is_keepalive) reader.take(sizeof(Lsn));
    message.sent_at = postgres_day_zero + std::chrono::microseconds{reader.take_int<std::int64_t>()};
    if (!is_keepalive) message.data = reader.rest();
    return message;
  }

  void listen(Clock::duration limit) {
    if (connection.wait(POLLIN, std::chrono::ceil<std::chrono::milliseconds>(limit))) return;
    silence_ += limit;
    if (silence_ > longest_silence) {
      fail(ErrorKind::transient, "the source has not answered for {} s; the link seems dead", longest_silence.count());
    }
  }

  pg::CopyRow row_;
  Pacer pacer_{PQhost(connection.get())};
  bool has_taken_ = false;
  Clock::time_point reported_at_;
  /// Only the time spent listening counts.
  Clock::duration silence_{};
};

Client::Client(const std::string& address) : state_(std::make_unique<State>(address)) {}

Client::~Client() {
  try {
    if (state_->streaming) state_->stop();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the server then sends the same changes again.
  }
}

SlotStart Client::create_slot(const std::string& name, SlotLife life) {
  const pg::Result made =
      state_->connection.execute(fmt::format("CREATE_REPLICATION_SLOT {} {}LOGICAL pgoutput EXPORT_SNAPSHOT",
                                             quote_name(name), life == SlotLife::temporary ? "TEMPORARY " : ""));
  return {.position = made.front().lsn(1), .snapshot = made.front().text(2)};
}

void Client::drop_slot(const std::string& name) {
  state_->connection.execute("DROP_REPLICATION_SLOT " + quote_name(name));
}

TypeLookup Client::type_lookup() const {
  return [address = state_->address, connection = std::shared_ptr<pg::Connection>()](Oid type) mutable {
    if (!connection) connection = std::make_shared<pg::Connection>(address);
    return pg::look_up_type(*connection, type);
  };
}

void Client::start(const StreamOptions& options) {
  std::string list;
  for (const auto& [name, value] : pg::plugin_options(state_->connection, options))
    list += fmt::format("{}\"{}\" {}", list.empty() ? "" : ", ", name, pg::quote_literal(value));
  state_->connection.execute(fmt::format("START_REPLICATION SLOT {} LOGICAL {} ({})", quote_name(options.slot),
                                         to_string(options.from), list));
  state_->streaming = true;
}

std::optional<Received> Client::receive(std::chrono::milliseconds limit) { return state_->receive(limit); }

void Client::acknowledge(Lsn position) {
  if (position <= state_->acknowledged) return;
  state_->acknowledged = position;
  state_->report();
}

void Client::keep_alive() { state_->keep_alive(); }

}  // namespace rowtide::pgoutput

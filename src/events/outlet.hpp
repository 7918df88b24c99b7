// Where finished events go: all that differs between one event target and another.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "pipeline/sink.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::events {

enum class HeaderName : std::uint8_t { event_id, new_key, old_key };

inline const char* name_of(HeaderName name) {
  return std::array{"event_id", "__debezium.newkey", "__debezium.oldkey"}.at(static_cast<std::size_t>(name));
}

struct Header {
  HeaderName name{};
  std::string_view value;
};

/// One event or envelope. It is valid during the call that it is passed to.
struct Record {
  static constexpr std::size_t most_headers = 2;

  enum class Kind : std::uint8_t {
    whole,
    /// An envelope may be larger than memory, so its text comes in parts. This is not the last.
    part,
    /// No event: bytes that the outlet's own sink has enclosed in the commit.
    enclosure,
  };

  /// These three are empty for an envelope.
  std::string_view schema;
  std::string_view table;
  /// The primary key, as JSON; empty if there is none.
  std::string_view key;
  /// Empty for a tombstone, which tells a compacted log to forget the key.
  std::string_view text;
  Kind kind = Kind::whole;
  std::span<const Header> headers;
};

struct OutletTraits {
  /// It can take back what was sent after a mark.
  bool rewinds = false;
  /// It keeps the order of one key's records only, so a change of key has to be a record for each of the two.
  bool orders_by_key = false;
  /// What its topics or subjects start with.
  std::string name = "rowtide";
};

/// The reader has closed stdout.
struct ReaderLeft : Stopped {};

class Outlet {
 public:
  Outlet() = default;
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  virtual ~Outlet() = default;

  [[nodiscard]] virtual std::string identity() const = 0;
  [[nodiscard]] virtual OutletTraits traits() const = 0;

  /// Shuts out other writers, and goes back to `mark`, which is empty for a new pipeline. If the target is not as the
  /// mark has it, this changes nothing, and returns what is wrong and what the user can do.
  [[nodiscard]] virtual std::optional<std::string> open(const std::string& mark) = 0;
  /// What follows does not go on from what the target has.
  virtual void start_over() {}
  /// Called between commits: whether the target is another one by now, and must be opened again.
  [[nodiscard]] virtual bool was_replaced() = 0;

  /// Whether the target has events of the table, as far as it can be read back.
  [[nodiscard]] virtual bool has_events(const TableName& /*table*/) { return false; }

  virtual void send(const Record& record) = 0;
  /// Lets readers see all that was sent, and returns a mark for this place.
  virtual std::string flush() = 0;
  /// Makes all that was flushed survive any crash.
  virtual void sync() = 0;
  /// Takes back what was sent since the last flush(), as far as it can.
  virtual void retract() {}
};

}  // namespace rowtide::events

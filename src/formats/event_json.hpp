// Events and their envelopes as JSON, on one line. Whatever many events share is encoded once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/row_json.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide::formats {

using EventId = std::array<std::uint64_t, 2>;

/// 32 hex digits.
void append_id(std::string& out, const EventId& id);

/// What the events of one transaction share. Whatever is zero is written as null.
class TransactionJson {
 public:
  TransactionJson() : TransactionJson(0, {}, {}) {}
  TransactionJson(std::uint64_t id, Lsn commit_lsn, Instant committed_at);

  /// What goes before and after the events of an envelope, which have commas between them.
  void open_envelope(std::string& out) const;
  static void close_envelope(std::string& out, bool from_log, bool snapshot);

 private:
  friend class EventJson;

  std::string id_and_lsn_;
  std::string time_;
};

/// What an event says besides its change.
struct EventFacts {
  EventId id{};
  std::optional<std::uint64_t> sequence_number;
  bool snapshot = false;
  /// For the insert of a row whose key has changed: the delete of its old key.
  const RowChange* moved_from = nullptr;
};

/// Encodes the events of one relation.
class EventJson {
 public:
  explicit EventJson(RelationPtr relation);

  /// Returns the part of `out` that is the event's primary key; nothing if it has none.
  std::string_view append(std::string& out, const RowChange& change, const TransactionJson& transaction,
                          const EventFacts& facts);

 private:
  void append_key(std::string& out, const RowChange& change);
  void append_row(std::string& out, Row row, Row fallback);
  void append_member(std::string& out, std::size_t column, const Value& value);
  void append_unchanged(std::string& out, const RowChange& change) const;

  RelationPtr relation_;
  std::vector<std::string> labels_;
  RowConverter converter_;
  /// For each operation: from the end of the id to the key, and the start of the metadata.
  std::vector<std::string> heads_;
  std::vector<std::string> metadata_;
};

}  // namespace rowtide::formats

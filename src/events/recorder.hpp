#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "config/plan.hpp"
#include "events/outlet.hpp"
#include "formats/debezium_json.hpp"
#include "formats/event_json.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::events {

/// Numbers changes, and makes records of them in one format.
class Recorder {
 public:
  using Receiver = std::function<void(const Record&)>;

  /// What the records of one relation share.
  struct Table {
    RelationPtr relation;
    std::variant<formats::EventJson, formats::DebeziumJson> json;
  };

  Recorder(EventFormat format, const std::string& source_identity, const OutletTraits& outlet, Receiver receiver);

  [[nodiscard]] Table prepare(const RelationPtr& relation) const;

  /// Starts a transaction of a source with a log.
  void enter(const Transaction& transaction);
  /// Starts one of a source with none.
  void enter_pass(std::uint64_t history, std::uint64_t id);
  [[nodiscard]] bool from_log() const { return from_log_; }

  /// `copied` says that the change is part of a table's first copy.
  void add(Table& table, const RowChange& change, bool copied);
  /// Ends the envelope, if one is open.
  void finish();

 private:
  void start(std::uint64_t id, Lsn commit_lsn, Instant time);
  formats::EventId next_id(const Relation& relation, const RowChange& change, bool copied);
  void add_move(Table& table, const RowChange& change);
  /// `other_half` is the delete or the insert that makes a change of key together with this one.
  void record(Table& table, const RowChange& change, bool copied, const RowChange* other_half);
  void record_for_debezium(Table& table, const RowChange& change, const formats::EventFacts& facts,
                           const RowChange* other_half);

  EventFormat format_;
  bool splits_moves_;
  formats::DebeziumOrigin origin_;
  std::uint64_t source_hash_;
  Receiver receiver_;

  bool from_log_ = false;
  std::uint64_t history_ = 0;
  std::uint64_t transaction_id_ = 0;
  Lsn commit_lsn_{};
  Lsn previous_commit_{};
  Instant committed_at_;
  formats::TransactionJson transaction_;
  std::uint64_t sequence_number_ = 0;

  /// Rows that the log has at one position, such as those of a COPY, are told apart by their order.
  std::optional<Lsn> position_;
  std::uint64_t rows_at_position_ = 0;
  Lsn snapshot_{};
  std::uint64_t rows_of_snapshot_ = 0;

  std::string text_;
  std::string key_;
  std::string id_;
  bool in_envelope_ = false;
  bool envelope_copied_ = false;
};

}  // namespace rowtide::events

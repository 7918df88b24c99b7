/// \file
/// Normalised changes, and the transactions that hold them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "rowtide/fields.hpp"
#include "rowtide/lsn.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

class ChangeEvent;
class TransactionBuffer;
class TransactionEnvelope;

/// Further facts about an event, by name.
using Metadata = std::map<std::string, std::variant<bool, std::int64_t, std::string, std::vector<std::string>>>;

/// Gives facts about an event. It runs within ChangeEvent::metadata(), and so must not call that.
using MetadataBuilder = std::function<Metadata(const ChangeEvent&)>;

/// How a source makes metadata, when somebody asks for it.
struct MetadataSource {
  MetadataBuilder of_event;                                         ///< For ChangeEvent::metadata().
  std::function<Metadata(const TransactionEnvelope&)> of_envelope;  ///< For TransactionEnvelope::metadata().
};

/// Which transaction was committed, where and when.
struct CommitRecord {
  Xid transaction_id{};  ///< The id of the top transaction.
  Lsn commit_lsn{};      ///< Where the commit record starts.
  Lsn end_lsn{};         ///< Where it ends.
  Instant committed_at;  ///< By the source's clock.
};

/// A view of one change. It is valid for as long as what it was made from.
class ChangeEvent {
 public:
  /// A change outside any transaction. `metadata` must not be null.
  ChangeEvent(RelationPtr relation, const RowChange& change, std::shared_ptr<const MetadataSource> metadata)
      : relation_(std::move(relation)), change_(change), metadata_(std::move(metadata)) {}

  /// The table. Its key is the event's primary key.
  [[nodiscard]] const RelationPtr& relation() const { return relation_; }
  /// The operation, the values and the position together.
  [[nodiscard]] const RowChange& change() const { return change_; }

  /// What happened.
  [[nodiscard]] Operation operation() const { return change_.operation; }
  /// The table's schema; empty for a message.
  [[nodiscard]] std::string_view schema() const { return relation_->schema; }
  /// The table's name; empty for a message.
  [[nodiscard]] std::string_view table() const { return relation_->table; }
  /// The row before, if the source sent it. An old key has Value::absent() in its other columns.
  [[nodiscard]] Fields old_values() const { return {*relation_, change_.old_values}; }
  /// The row after; empty for a delete or truncate.
  [[nodiscard]] Fields new_values() const { return {*relation_, change_.new_values}; }
  /// The whole key, or nothing. It is the old key where the source sent one.
  [[nodiscard]] Fields primary_key() const;

  /// The id of the top transaction; zero outside a transaction.
  [[nodiscard]] Xid transaction_id() const { return commit_.transaction_id; }
  /// Where the transaction's commit record starts; zero outside a transaction.
  [[nodiscard]] Lsn commit_lsn() const { return commit_.commit_lsn; }
  /// Where the change itself was logged. Several rows can share a position.
  [[nodiscard]] Lsn source_position() const { return change_.position; }
  /// The place in its transaction, from zero, and the same on every delivery; empty outside a transaction.
  [[nodiscard]] std::optional<std::uint64_t> sequence_number() const { return sequence_number_; }
  /// When its transaction was committed; empty outside a transaction.
  [[nodiscard]] std::optional<Instant> occurred_at() const {
    return sequence_number_ ? std::optional{commit_.committed_at} : std::nullopt;
  }
  /// Further facts. They are built on each call, and cost nothing otherwise.
  [[nodiscard]] Metadata metadata() const { return metadata_->of_event(*this); }

 private:
  friend class TransactionEnvelope;

  RelationPtr relation_;
  RowChange change_;
  std::shared_ptr<const MetadataSource> metadata_;
  CommitRecord commit_;
  std::optional<std::uint64_t> sequence_number_;
};

/// The changes of one committed transaction, in order. It owns them, and holds a large number on disk.
/// Copies share the changes. An envelope may outlive its adapter, and be read on any thread.
class TransactionEnvelope {
 public:
  /// For source adapters. Neither pointer may be null.
  TransactionEnvelope(const CommitRecord& commit, std::shared_ptr<TransactionBuffer> changes,
                      std::shared_ptr<const MetadataSource> metadata)
      : commit_(commit), changes_(std::move(changes)), metadata_(std::move(metadata)) {}

  /// The id of the top transaction.
  [[nodiscard]] Xid transaction_id() const { return commit_.transaction_id; }
  /// Where the commit record starts.
  [[nodiscard]] Lsn commit_lsn() const { return commit_.commit_lsn; }
  /// Where it ends: the position to acknowledge.
  [[nodiscard]] Lsn end_lsn() const { return commit_.end_lsn; }
  /// When it was committed.
  [[nodiscard]] Instant committed_at() const { return commit_.committed_at; }
  /// The number of events.
  [[nodiscard]] std::size_t size() const;
  /// Calls `visit` for each event, which is valid during that call. May be called again.
  void for_each(const std::function<void(const ChangeEvent&)>& visit) const;
  /// Further facts. They are built on each call.
  [[nodiscard]] Metadata metadata() const { return metadata_->of_envelope(*this); }

 private:
  CommitRecord commit_;
  std::shared_ptr<TransactionBuffer> changes_;
  std::shared_ptr<const MetadataSource> metadata_;
};

}  // namespace rowtide

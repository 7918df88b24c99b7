#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "rowtide/pgoutput/adapter.hpp"
#include "rowtide/pgoutput/parser.hpp"
#include "sources/postgres/follower.hpp"
#include "sources/postgres/receiver.hpp"

namespace rowtide::pgsource {

/// Takes the stream's messages through parser, decoder and adapter to the sink, and moves the bookmark on.
///
/// A large transaction that has the stream to itself is also passed on while it is still being decoded, if the sink
/// can take that back. Whatever else turns up ends this early delivery, and the adapter's copy is used after all.
class Relay {
 public:
  Relay(Follower& follower, Receiver& receiver, std::filesystem::path spill_folder);

  /// Handles the receiver's next message.
  void step();
  [[nodiscard]] bool is_between_transactions() const { return !adapter_.value().in_transaction() && !is_early(); }
  [[nodiscard]] bool is_early() const { return early_ != Xid{}; }
  void end_early_delivery();
  /// The last transaction was sent long after its commit, so more are likely to follow.
  [[nodiscard]] bool is_behind() const { return behind_; }

 private:
  void begin_anew();
  void record_described_leaf(const pgoutput::Message& message);
  void check_described_leaves(const Transaction& transaction);
  void watch_stream(const pgoutput::Decoded& event);
  void deliver_early(const pgoutput::Decoded& event, Lsn position);
  void deliver(const TransactionEnvelope& envelope);
  void deliver_message(const ChangeEvent& event);
  void forward(const RelationPtr& relation, const RowChange& change, const Transaction& transaction);
  Route& route_for(const RelationPtr& relation);
  bool prepare(Route& route);
  void give_up_on(FollowedTable& followed, const std::string& reason);
  void settle_truncations();
  void reach(Lsn position);

  Follower& follower_;
  Receiver& receiver_;
  std::filesystem::path spill_folder_;
  pgoutput::Parser parser_;
  std::optional<pgoutput::Decoder> decoder_;
  std::optional<pgoutput::SourceAdapter> adapter_;
  /// The transaction that is delivered early, and the one whose block is being streamed.
  Xid early_{};
  Xid streaming_{};
  /// The streamed transactions that have logical messages.
  std::set<Xid> with_messages_;
  bool behind_ = false;
  /// By root, the partitions that were truncated since the last row change.
  std::map<Oid, std::set<Oid>> truncated_;
  /// The relation that the previous message described, or zero.
  Oid last_described_ = 0;
  /// Pairs of relations that were described in a row, by streamed transaction. Zero is the current unstreamed one.
  std::map<Xid, std::set<std::pair<Oid, Oid>>> described_leaves_;
};

}  // namespace rowtide::pgsource

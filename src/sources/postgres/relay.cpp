#include "sources/postgres/relay.hpp"

#include <algorithm>

#include "change/fail.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::pgsource {

namespace {

bool is_in_snapshot(const FollowedTable& followed, const Transaction& transaction) {
  return followed.horizon && transaction.commit_lsn < followed.horizon->end && followed.horizon->shows(transaction.id);
}

}  // namespace

using namespace std::chrono_literals;

Relay::Relay(Follower& follower, Receiver& receiver, std::filesystem::path spill_folder)
    : follower_(follower), receiver_(receiver), spill_folder_(std::move(spill_folder)) {
  begin_anew();
}

void Relay::begin_anew() {
  end_early_delivery();
  decoder_.emplace(follower_.lookup);
  // The key comes from the catalog, so the adapter is told not to guess at one.
  adapter_.emplace(pgoutput::AdapterOptions{.primary_key_resolver = [](const Relation&) { return std::nullopt; },
                                            .spill_folder = spill_folder_});
}

void Relay::step() {
  const pgoutput::Received message = receiver_.next();
  if (message.data.empty()) {
    if (Receiver::is_seam(message)) begin_anew();
    if (is_between_transactions()) reach(message.position);
    return;
  }
  const pgoutput::Message parsed = parser_.parse(message.data);
  record_described_leaf(parsed);
  for (const pgoutput::Decoded& event : decoder_.value().decode(parsed)) {
    watch_stream(event);
    if (follower_.traits.keeps_tables && follower_.traits.rewinds) deliver_early(event, message.position);
    const std::optional<pgoutput::Normalized> result =
        adapter_.value().push(pgoutput::stream_event(event, message.position));
    if (!result) continue;
    if (const auto* envelope = std::get_if<TransactionEnvelope>(&*result)) {
      behind_ = message.sent_at - envelope->committed_at() > 100ms;
      deliver(*envelope);
    } else {
      deliver_message(std::get<ChangeEvent>(*result));
    }
  }
}

/// Under `publish_via_partition_root`, the server describes the ancestor and then the leaf before a leaf's first
/// change.
void Relay::record_described_leaf(const pgoutput::Message& message) {
  if (const auto* relation = std::get_if<pgoutput::RelationMessage>(&message)) {
    if (const Oid ancestor = std::exchange(last_described_, relation->id); ancestor != 0)
      described_leaves_[streaming_].emplace(ancestor, relation->id);
  } else if (!std::holds_alternative<pgoutput::TypeMessage>(message)) {
    last_described_ = 0;
  }
}

/// A partition that was created and removed between two reads of the catalog has left rows under its root's name.
void Relay::check_described_leaves(const Transaction& transaction) {
  for (const Xid id : {Xid{}, transaction.id}) {
    const auto described = described_leaves_.extract(id);
    if (described.empty()) continue;
    follower_.refresh(receiver_.arrived_by());
    for (const auto& [ancestor, leaf] : described.mapped()) {
      FollowedTable* root = follower_.tables.find_root(ancestor);
      if (root != nullptr && root->table.is_published_via_root && root != follower_.tables.find_root(leaf) &&
          !is_in_snapshot(*root, transaction)) {
        follower_.tables.mark_due(*root, "a partition was detached or dropped");
      }
    }
  }
}

void Relay::watch_stream(const pgoutput::Decoded& event) {
  if (const auto* change = std::get_if<pgoutput::Change>(&event)) {
    if (change->row.operation == Operation::message && streaming_ != Xid{}) with_messages_.insert(streaming_);
  } else if (const auto* start = std::get_if<pgoutput::StreamStart>(&event)) {
    streaming_ = start->xid;
  } else if (std::holds_alternative<pgoutput::StreamStop>(event)) {
    streaming_ = {};
  } else if (const auto* commit = std::get_if<pgoutput::StreamCommit>(&event)) {
    with_messages_.erase(commit->xid);
  } else if (const auto* abort = std::get_if<pgoutput::StreamAbort>(&event)) {
    if (abort->subxid == abort->xid) described_leaves_.erase(abort->xid);
    // The server does not say which savepoint a streamed message belongs to.
    if (with_messages_.erase(abort->xid) != 0 && abort->subxid != abort->xid)
      fail(ErrorKind::stale,
           "a large transaction with logical messages has undone a savepoint; reading it again, whole");
  }
}

void Relay::deliver_early(const pgoutput::Decoded& event, Lsn position) {
  if (const auto* change = std::get_if<pgoutput::Change>(&event)) {
    if (!is_early() || streaming_ != early_) return;
    forward(change->relation, change->row, {.id = early_, .commit_lsn = position});
  } else if (const auto* start = std::get_if<pgoutput::StreamStart>(&event)) {
    if (!start->first_segment || is_early() || !follower_.may_commit()) return;
    follower_.commit(Durability::later);
    early_ = start->xid;
  } else if (const auto* abort = std::get_if<pgoutput::StreamAbort>(&event); abort != nullptr && abort->xid == early_) {
    end_early_delivery();
  }
}

void Relay::end_early_delivery() {
  if (std::exchange(early_, {}) == Xid{}) return;
  truncated_.clear();
  follower_.delivery.abort();
  for (const auto& table : follower_.tables.all()) follower_.tables.reshaped().insert(table.first);
  follower_.tables.touch();
}

void Relay::deliver(const TransactionEnvelope& envelope) {
  const Transaction transaction{envelope.transaction_id(), envelope.commit_lsn(), envelope.committed_at()};
  follower_.saw_commit(transaction.id);
  if (transaction.id == early_) {
    early_ = {};
    if (envelope.size() != 0) follower_.bookmark.last_transaction = transaction;
  } else if (envelope.size() != 0) {
    end_early_delivery();
    follower_.delivery.enter(transaction);
    envelope.for_each([&](const ChangeEvent& event) {
      throw_if_stopped();
      if (event.change().operation != Operation::message) follower_.bookmark.last_transaction = transaction;
      forward(event.relation(), event.change(), transaction);
    });
  }
  settle_truncations();
  if (is_early()) return;
  check_described_leaves(transaction);
  reach(envelope.end_lsn());
}

void Relay::deliver_message(const ChangeEvent& event) {
  const Transaction none{.commit_lsn = event.change().position};
  follower_.delivery.enter(none);
  forward(event.relation(), event.change(), none);
  if (is_between_transactions()) reach(event.change().position);
}

void Relay::forward(const RelationPtr& relation, const RowChange& change, const Transaction& transaction) {
  Delivery& delivery = follower_.delivery;
  if (change.operation != Operation::truncate) settle_truncations();
  if (change.operation == Operation::message) {
    if (!follower_.traits.emits_events) return;
    delivery.define({.relation = relation, .coverage = Coverage::log});
    return delivery.batch().add(relation, change);
  }
  const bool was_early = is_early();
  Route& route = route_for(relation);
  if (route.table == nullptr || was_early != is_early()) return;
  FollowedTable& followed = *route.table;
  if (!followed.due.empty() && (follower_.traits.keeps_tables || !followed.sent)) return;
  if (is_in_snapshot(followed, transaction)) return;
  if (transaction.commit_lsn < followed.changed_at && followed.attached_leaves.contains(relation->id))
    return give_up_on(followed, "a partition had rows before it was attached");
  if (!route.announced && !prepare(route)) return;

  const Oid root = followed.table.relation.id;
  if (change.operation == Operation::truncate && relation->id != root) {
    std::set<Oid>& truncated_leaves = truncated_[root];
    truncated_leaves.insert(relation->id);
    const auto is_truncated = [&](Oid leaf) { return truncated_leaves.contains(leaf); };
    if (truncated_leaves.size() < followed.table.leaves.size() ||
        !std::ranges::all_of(followed.table.leaves, is_truncated, &Leaf::id)) {
      return;
    }
    truncated_.erase(root);
  }
  if (route.mapper && !route.mapper->map(change, followed.repeats_until != Lsn{}, delivery.batch()))
    give_up_on(followed, "a change lacks a required value, or has an enum label that was renamed");
}

/// The server describes a table again after any change to it, and that is when the catalog has to be looked at. Only
/// a type can change with no word at all.
Route& Relay::route_for(const RelationPtr& relation) {
  Tables& tables = follower_.tables;
  Route* route = tables.find_route(relation);
  const bool has_types = route != nullptr && route->table != nullptr && follower_.traits.keeps_tables &&
                         !route->table->table.relation.types.empty();
  if (route != nullptr && !has_types) return *route;
  const bool changed =
      has_types ? follower_.refresh_types(receiver_.arrived_by()) : follower_.refresh(receiver_.arrived_by());
  if (route != nullptr && !changed) return *route;
  if (changed) end_early_delivery();
  // Before its commit, the catalog cannot show a table that the transaction itself has made.
  if (is_early() && tables.add_route(relation).table == nullptr) end_early_delivery();
  return tables.add_route(relation);
}

bool Relay::prepare(Route& route) {
  FollowedTable& followed = *route.table;
  const TableRules& rules = follower_.plan.rules_of(followed.table.relation);
  if (!matches_catalog(*route.input, followed)) {
    give_up_on(followed, "the stream has columns or a replica identity that the catalog does not have");
    // Events still carry such changes ahead of the resync, unless an unknown column could be an excluded one.
    if (follower_.traits.keeps_tables || !rules.exclude_columns.empty()) return false;
  }
  route.mapper =
      follower_.traits.keeps_tables
          ? RowMapper::to_present(*route.input, followed, follower_.tables.projection(followed), follower_.lookup)
          : RowMapper::as_streamed(*route.input, followed, rules);
  follower_.announce(followed, route.mapper->output());
  return route.announced = true;
}

void Relay::give_up_on(FollowedTable& followed, const std::string& reason) {
  if (is_early()) return end_early_delivery();
  follower_.tables.mark_due(followed, reason);
}

void Relay::settle_truncations() {
  while (!truncated_.empty()) {
    const auto found = follower_.tables.all().find(truncated_.extract(truncated_.begin()).key());
    if (found != follower_.tables.all().end()) give_up_on(found->second, "one of its partitions was truncated");
  }
}

void Relay::reach(Lsn position) {
  follower_.bookmark.stream = std::max(follower_.bookmark.stream, position);
  follower_.tables.advance(follower_.bookmark.stream);
}

}  // namespace rowtide::pgsource

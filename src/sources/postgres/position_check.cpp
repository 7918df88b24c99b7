#include "sources/postgres/position_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/stop.hpp"
#include "rowtide/pgoutput/parser.hpp"
#include "sources/postgres/source_catalog.hpp"

namespace rowtide::pgsource {
namespace {

constexpr std::chrono::milliseconds receive_timeout{100};

/// Calls `visit` for each row change in a transaction that commits before `end`, until it returns false.
void scan_transactions(pgoutput::Client& client, Lsn end, const std::function<bool(const pgoutput::Begin&)>& visit) {
  constexpr std::string_view row_change_tags = "IUDT";
  pgoutput::Parser parser;
  std::optional<pgoutput::Begin> transaction;
  for (;; throw_if_stopped()) {
    const std::optional<pgoutput::Received> message = client.receive(receive_timeout);
    if (!message) continue;
    if (message->data.empty()) {
      if (!transaction && message->position >= end) return;
    } else if (message->data.front() == 'B') {
      transaction = std::get<pgoutput::Begin>(parser.parse(message->data));
      if (transaction->final_lsn >= end) return;
    } else if (message->data.front() == 'C') {
      transaction.reset();
    } else if (row_change_tags.contains(message->data.front()) && !visit(transaction.value())) {
      return;
    }
  }
}

}  // namespace

std::string find_slot_gap(pg::Connection& connection, const std::string& slot_name, const std::optional<Slot>& slot,
                          const std::string& publication, const Bookmark& bookmark) {
  if (!slot) return fmt::format("the replication slot {} is gone", slot_name);
  if (slot->lost) return fmt::format("the source has removed log that the replication slot {} needs", slot_name);
  if (slot->acknowledged > bookmark.stream) {
    return fmt::format(
        "the replication slot {} is ahead of the target: it was recreated or read by another program, or the target "
        "was restored",
        slot_name);
  }
  const pg::Result source = connection.query(
      "SELECT pg_current_wal_insert_lsn(), EXISTS (SELECT FROM pg_publication WHERE pubname = $1)", {publication});
  if (source.front().lsn(0) < bookmark.stream) {
    return fmt::format("the source was restored: its WAL ends at {}, before the stored position {}",
                       source.front().text(0), to_string(bookmark.stream));
  }
  return source.front().flag(1) ? "" : fmt::format("the publication {} of the replication slot is gone", publication);
}

// A slot also falls behind the position when either process crashes, so only the WAL's content shows a restore. That
// covers a change of timeline too: the WAL up to the position either has the same last transaction or it does not.
std::string find_divergence(const Plan& plan, const Slot& slot, const std::string& publication,
                            const Bookmark& bookmark) {
  const Transaction& last = bookmark.last_transaction;
  if (slot.acknowledged >= bookmark.stream || last.commit_lsn == Lsn{}) return "";
  bool is_last_missing = last.id != Xid{} && slot.acknowledged <= last.commit_lsn;
  bool has_unknown_transaction = false;
  pgoutput::Client client(plan.source);
  client.start(
      {.slot = slot.name, .publication = publication, .from = last.commit_lsn, .streaming = false, .messages = false});
  scan_transactions(client, bookmark.stream, [&](const pgoutput::Begin& transaction) {
    has_unknown_transaction = transaction.final_lsn != last.commit_lsn || transaction.xid != last.id ||
                              transaction.committed_at != last.committed_at;
    is_last_missing = false;
    return !has_unknown_transaction;
  });
  if (!is_last_missing && !has_unknown_transaction) return "";
  return fmt::format(
      "the source was restored: its WAL between {} and the stored position {} does not hold the transactions that were "
      "delivered",
      to_string(slot.acknowledged), to_string(bookmark.stream));
}

std::set<Oid> find_stale_tables(pg::Connection& connection, const Plan& plan, const std::string& own_name,
                                const Position& position, SinkTraits sink) {
  const Bookmark bookmark = Bookmark::decode(position.text);
  if (bookmark.stream == Lsn{}) return {};
  const std::string publication = plan.publication.empty() ? own_name : plan.publication;
  const std::string name = slot_name(plan, own_name);
  std::optional<Slot> slot = find_slot(connection, name);
  // A running pipeline may have acknowledged more since `position` was read.
  if (slot && slot->active) slot->acknowledged = bookmark.stream;
  const bool has_gap = !find_slot_gap(connection, name, slot, publication, bookmark).empty();

  FollowedTables followed_tables = decode_tables(position.memo.value_or(""));
  std::set<Oid> stale_tables;
  for (auto& [id, table] : read_tables(connection, plan, publication)) {
    if (!plan.publication.empty())
      std::erase_if(table.leaves, [](const Leaf& leaf) { return leaf.memberships.empty(); });
    const auto is_streamed = [&](const Leaf& leaf) {
      return leaf.published && (leaf.has_identity || !plan.publication.empty());
    };
    const auto followed = followed_tables.find(id);
    if (has_gap || followed == followed_tables.end() || !std::ranges::all_of(table.leaves, is_streamed)) {
      stale_tables.insert(id);
      continue;
    }
    followed->second.update(table, plan.rules_of(table.relation), sink,
                            [&](Oid leaf) { return is_heap_empty(connection, leaf); });
    if (!followed->second.due.empty()) stale_tables.insert(id);
  }
  return stale_tables;
}

}  // namespace rowtide::pgsource

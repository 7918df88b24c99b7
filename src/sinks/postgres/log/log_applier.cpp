#include "sinks/postgres/log/log_applier.hpp"

#include <fmt/format.h>

#include "change/bytes.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/log/careful_apply.hpp"
#include "sinks/postgres/log/fold.hpp"
#include "sinks/postgres/log/row_apply.hpp"
#include "sinks/postgres/log/set_apply.hpp"
#include "sinks/postgres/shared_stage.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::size_t batch_bytes = 12 * mebibyte;
/// Rows that refer to each other may only be valid at the end of their transaction, so that is waited for longer.
constexpr std::size_t linked_batch_bytes = 32 * mebibyte;
/// Below this, the round trips of the set-based statements cost more than they save.
constexpr std::size_t rows_worth_folding = 48;
/// As a parameter, a large value is sent far more slowly than by COPY.
constexpr std::size_t bytes_worth_copying = 2 * mebibyte;
constexpr std::size_t rows_per_round_trip = 4000;

}  // namespace

bool LogApplier::knows(const TableHeader& header) const {
  const auto found = by_relation_.find(header.relation.get());
  return found != by_relation_.end() &&
         found->second->lenient == (header.keys_may_repeat || found->second->table.is_archive());
}

void LogApplier::define(Table table, const TableHeader& header) {
  const std::string name = table.name;
  forget(name);
  by_relation_[header.relation.get()] =
      &tables_.try_emplace(name, session_, std::move(table), header.keys_may_repeat).first->second;
}

void LogApplier::forget(const std::string& table) {
  const auto found = tables_.find(table);
  if (found == tables_.end()) return;
  LogTable& known = found->second;
  if (touched_.contains(&known)) apply();
  if (!known.stage.empty()) session_.connection.execute("DROP TABLE " + known.stage);
  forgotten_[table] += known.counts;
  by_relation_.erase(known.table.relation.get());
  touched_.erase(&known);
  last_written_ = nullptr;
  tables_.erase(found);
}

void LogApplier::between_transactions() {
  if (pending_.byte_size() >= batch_bytes) apply();
}

void LogApplier::write(const RelationPtr& relation, const RowChange& change) {
  if (last_written_ == nullptr || last_written_->table.relation != relation)
    touched_.insert(last_written_ = by_relation_.at(relation.get()));
  LogTable& table = *last_written_;
  if (change.operation == Operation::truncate) {
    if (!pending_.empty()) apply_pending(false);
    return truncated_.push_back(&table);
  }
  if (!truncated_.empty()) apply_truncations();
  // An archive keeps the row under its old key too.
  if (table.table.is_archive() && table.moves_key(change) &&
      std::ranges::none_of(change.new_values, &Value::is_absent)) {
    if (table.marks()) pending_.add(relation, {Operation::remove, change.old_values, {}});
    pending_.add(relation, {Operation::insert, {}, change.new_values});
  } else {
    pending_.add(relation, change);
  }
  if (pending_.byte_size() >= (table.table.existing().linked ? linked_batch_bytes : batch_bytes)) apply_pending(false);
}

void LogApplier::apply() {
  if (!truncated_.empty()) apply_truncations();
  if (!pending_.empty()) apply_pending(true);
}

/// Unlike TRUNCATE, a DELETE leaves readers their snapshots. One statement for all satisfies their foreign keys.
void LogApplier::apply_truncations() {
  Writes writes;
  for (const LogTable* table : truncated_) {
    writes.add(Writes::Kind::remove, table->table.name,
               fmt::format("{} WHERE {} RETURNING 1", table->removal(), table->live_rows()));
  }
  session_.begin();
  auto table = truncated_.begin();
  for (const pg::ResultRow& row : session_.connection.execute(writes.statement())) {
    const Table& emptied = (*table)->table;
    if (!emptied.is_archive() && session_.tables_in_quarantine.erase(emptied.name) != 0)
      session_.quarantine.release_all(session_.connection, emptied.name);
    (*table++)->counts.deleted += row.count(0);
  }
  truncated_.clear();
}

std::vector<LogChange> LogApplier::pending() const {
  std::vector<LogChange> changes;
  changes.reserve(pending_.size());
  for (std::size_t index = 0; index < pending_.size(); ++index)
    changes.push_back({by_relation_.at(pending_.relation(index).get()), pending_[index]});
  return changes;
}

void LogApplier::apply_pending(bool transaction_is_whole) {
  session_.begin();
  std::vector<LogChange> changes = pending();
  // In one order for every run, so that those which share tables do not deadlock.
  const auto by_name = [](const LogTable* one, const LogTable* other) {
    return one != other && one->table.name < other->table.name;
  };
  std::map<LogTable*, std::vector<RowChange>, decltype(by_name)> by_table;
  for (const auto& [table, change] : changes) by_table[table].push_back(change);
  bool has_quarantine = false;
  for (auto& [table, own] : by_table) {
    const bool in_quarantine = session_.tables_in_quarantine.contains(table->table.name);
    has_quarantine = has_quarantine || in_quarantine;
    if (in_quarantine || table->table.existing().linked || are_few(own.size())) continue;
    const auto net = fold(*table, own);
    if (net && may_stage(*table, *net) && apply_as_sets(session_, *table, *net, pending_)) own.clear();
  }
  std::erase_if(changes, [&](const LogChange& logged) { return by_table[logged.table].empty(); });
  if (!changes.empty() && (has_quarantine || !apply_in_order(changes, transaction_is_whole)))
    apply_carefully(session_, changes);
  // In the same transaction as the position, so that no crash can separate the two.
  for (const auto& [table, own] : by_table) {
    if (!std::exchange(table->has_lost_rows, false)) continue;
    session_.mark_doubted(table->table.name);
    incomplete_tables_.insert(table->table.name);
  }
  pending_.clear();
}

bool LogApplier::are_few(std::size_t changes) const {
  return changes < rows_worth_folding && pending_.byte_size() < bytes_worth_copying;
}

bool LogApplier::may_stage(const LogTable& table, std::span<const RowChange> net) {
  const auto is_insert = [](const RowChange& change) { return change.operation == Operation::insert; };
  if (staged_.contains(table.table.name) || std::ranges::all_of(net, is_insert)) return true;
  return staged_.size() < most_own_stages && staged_.insert(table.table.name).second;
}

bool LogApplier::apply_in_order(const std::vector<LogChange>& changes, bool transaction_is_whole) {
  std::map<LogTable*, RowCounts> before;
  for (LogTable* table : touched_) before[table] = table->counts;
  pg::Connection& connection = session_.connection;
  const auto refusal = connection.attempt([&] {
    connection.defer("SET CONSTRAINTS ALL DEFERRED");
    for (std::size_t first = 0; first < changes.size(); first += rows_per_round_trip) {
      RowCalls calls(session_);
      for (const LogChange& logged :
           std::span{changes}.subspan(first, std::min(rows_per_round_trip, changes.size() - first))) {
        // The code for a value that does not fit, as if the server had found it.
        if (const auto reason = calls.add(logged)) throw pg::ServerError(ErrorKind::failed, *reason, "22000", "");
      }
      calls.run();
    }
    if (transaction_is_whole) connection.execute("SET CONSTRAINTS ALL IMMEDIATE");
  });
  if (!refusal) return true;
  for (const auto& [table, counts] : before) table->counts = counts;
  return false;
}

bool LogApplier::commit_at_once(const Position& position) {
  if (position.memo || !truncated_.empty() || !are_few(pending_.size())) return false;
  RowCalls calls(session_);
  for (const LogChange& logged : pending()) {
    // If such an update finds no row, the transaction must also mark the table for a resync.
    if (std::ranges::any_of(logged.change.new_values, &Value::is_absent)) return false;
    if (session_.tables_in_quarantine.contains(logged.table->table.name) || calls.add(logged)) return false;
  }
  try {
    session_.registry.commit_prepared(session_.statements, position, [&](pg::Statements::Call store_position) {
      calls.end_with(std::move(store_position));
      calls.run();
    });
  } catch (const pg::ServerError& error) {
    if (!error.refuses_row()) throw;
    return false;
  }
  pending_.clear();
  return true;
}

std::set<std::string> LogApplier::settle() {
  for (const auto& [table, counts] : std::exchange(forgotten_, {})) session_.metrics.count(table, counts);
  for (LogTable* table : std::exchange(touched_, {})) {
    const RowCounts counts = std::exchange(table->counts, {});
    session_.metrics.count(table->table.name, counts);
    if (counts.missing != 0) {
      log::warning(
          "{}: {} found no row in the target, which something else must have changed. Rows that came whole were put "
          "back",
          table->table.name, log::count(counts.missing, "change"));
    }
  }
  last_written_ = nullptr;
  return std::exchange(incomplete_tables_, {});
}

void LogApplier::reset() {
  pending_.clear();
  forgotten_.clear();
  truncated_.clear();
  touched_.clear();
  staged_.clear();
  incomplete_tables_.clear();
  by_relation_.clear();
  last_written_ = nullptr;
  for (const auto& [name, table] : std::exchange(tables_, {})) {
    if (!table.stage.empty()) session_.connection.execute("DROP TABLE IF EXISTS " + table.stage);
  }
}

}  // namespace rowtide::postgres

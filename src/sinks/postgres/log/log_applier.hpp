#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "sinks/postgres/log/log_table.hpp"

namespace rowtide::postgres {

/// Gathers the changes of a source with a log, and applies them in the quickest way that is right: many as their net
/// effect, a few one by one, and in order wherever the target's constraints could tell the difference.
class LogApplier {
 public:
  explicit LogApplier(Session& session) : session_(session) {}

  /// Whether this very header is in force.
  [[nodiscard]] bool knows(const TableHeader& header) const;
  [[nodiscard]] bool knows(const RelationPtr& relation) const { return by_relation_.contains(relation.get()); }
  /// `table` has its relation's shape.
  void define(Table table, const TableHeader& header);
  /// Applies what is pending of the table, before its shape changes.
  void forget(const std::string& table);

  /// A transaction of the source has ended.
  void between_transactions();
  void write(const RelationPtr& relation, const RowChange& change);
  /// Applies what is pending.
  void apply();
  /// Applies a few pending changes, stores the position and commits, all in one round trip. Returns false, having done
  /// none of it, unless they are that simple.
  bool commit_at_once(const Position& position);
  /// After a commit: reports what it did. Returns the tables that it marked for a resync.
  std::set<std::string> settle();
  /// After a rollback.
  void reset();

 private:
  [[nodiscard]] std::vector<LogChange> pending() const;
  void apply_pending(bool transaction_is_whole);
  /// Whether that many of the pending changes are best applied one by one.
  [[nodiscard]] bool are_few(std::size_t changes) const;
  /// Whether these changes need no stage, or the table is among the few that get one.
  bool may_stage(const LogTable& table, std::span<const RowChange> net);
  bool apply_in_order(const std::vector<LogChange>& changes, bool transaction_is_whole);
  void apply_truncations();

  Session& session_;
  std::map<std::string, LogTable> tables_;
  std::unordered_map<const Relation*, LogTable*> by_relation_;
  /// What the open transaction did to tables that were then defined anew.
  std::map<std::string, RowCounts> forgotten_;
  RowBatch pending_;
  std::vector<LogTable*> truncated_;
  std::set<LogTable*> touched_;
  std::set<std::string> staged_;
  std::set<std::string> incomplete_tables_;
  LogTable* last_written_ = nullptr;
};

}  // namespace rowtide::postgres

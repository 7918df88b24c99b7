#include "sinks/postgres/log/careful_apply.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <ranges>
#include <set>

#include "pipeline/stop.hpp"
#include "sinks/postgres/apply.hpp"
#include "sinks/postgres/log/fold.hpp"
#include "sinks/postgres/log/row_apply.hpp"
#include "sinks/postgres/rejection.hpp"

namespace rowtide::postgres {
namespace {

using ChangesByTable = std::map<LogTable*, std::vector<RowChange>>;

std::optional<std::string> try_in_order(Session& session, std::span<const LogChange> changes) {
  RowCalls calls(session);
  for (const LogChange& logged : changes) {
    if (auto reason = calls.add(logged, true)) return reason;
  }
  const auto refusal = session.connection.attempt([&] { calls.run(); });
  return refusal ? std::optional{describe_rejection(refusal->what(), refusal->sqlstate())} : std::nullopt;
}

/// Applies `changes` in order. `visit` gets each range that was applied, and each rejected change with the reason.
void bisect_changes(Session& session, std::span<const LogChange> changes,
                    const std::function<void(std::span<const LogChange>, std::optional<std::string>)>& visit) {
  for (std::vector ranges{changes}; !ranges.empty();) {
    throw_if_stopped();
    const std::span<const LogChange> range = ranges.back();
    ranges.pop_back();
    auto reason = try_in_order(session, range);
    if (reason && range.size() > 1) {
      ranges.insert(ranges.end(), {range.subspan(range.size() / 2), range.first(range.size() / 2)});
    } else {
      visit(range, std::move(reason));
    }
  }
}

/// A key whose last version is in quarantine keeps the last one that the target accepts, which compaction has skipped.
void apply_skipped_versions(Session& session, LogTable& table, std::span<const RowChange> changes) {
  if (!session.tables_in_quarantine.contains(table.table.name)) return;
  std::map<std::string, std::vector<LogChange>> versions_by_key;
  for (const RowChange& change : changes) {
    if (change.operation == Operation::remove || table.moves_key(change))
      versions_by_key[table.encoder.key_text(change.old_values)].push_back(
          {&table, {Operation::remove, change.old_values}});
    if (change.operation != Operation::remove)
      versions_by_key[table.encoder.key_text(change.new_values)].push_back({&table, {.new_values = change.new_values}});
  }
  std::erase_if(versions_by_key, [](const auto& entry) { return entry.second.size() == 1; });
  if (versions_by_key.empty()) return;
  const std::set<std::string> rejected_keys = session.quarantine.find_keys(
      session.connection, table.table.name, versions_by_key | std::views::keys | std::ranges::to<std::vector>());
  for (const std::string& key : rejected_keys) {
    for (const LogChange& version : versions_by_key[key] | std::views::reverse | std::views::drop(1)) {
      throw_if_stopped();
      if (!try_in_order(session, {&version, 1})) break;
    }
  }
}

/// The net effects go in one statement, so rows that are only valid together, as the source wrote them, are applied
/// too.
std::set<LogTable*> apply_net_effects(Session& session, const ChangesByTable& changes_by_table) {
  std::set<LogTable*> done;
  std::deque<Stage> stages;
  std::vector<Stage*> closed;
  for (const auto& [table, changes] : changes_by_table) {
    const RelationPtr& relation = table->table.relation;
    const auto net = relation->key.empty() ? std::nullopt : fold(*table, changes);
    if (!net) continue;
    RowBatch batch;
    for (const RowChange& change : *net) batch.add(relation, change);
    Stage& stage = stages.emplace_back(session, table->table, session.new_stage_name());
    stage.open({.relation = relation, .keys_may_repeat = true});
    if (!batch.empty()) stage.write(batch, 0, batch.size());
    stage.close();
    closed.push_back(&stage);
    table->counts.quarantined += stage.refused();
    done.insert(table);
  }
  std::map<std::string, RowCounts> applied = apply_stages(session, closed);
  for (Stage& stage : stages) stage.drop();
  for (LogTable* table : done) {
    table->counts += applied[table->table.name];
    apply_skipped_versions(session, *table, changes_by_table.at(table));
  }
  return done;
}

/// A later version replaces a row in quarantine.
void release_keys(Session& session, std::span<const LogChange> changes) {
  std::map<std::string, std::vector<std::string>> keys;
  for (const auto& [table, change] : changes) {
    const bool supersedes =
        !table->table.relation->key.empty() && std::ranges::none_of(change.new_values, &Value::is_absent);
    if (!supersedes || !session.tables_in_quarantine.contains(table->table.name)) continue;
    keys[table->table.name].push_back(
        table->encoder.key_text(change.old_values.empty() ? change.new_values : change.old_values));
  }
  for (const auto& [table, own] : keys) session.quarantine.release(session.connection, table, own);
}

/// Without a key, only its values identify a row. Releases the old rows that are in quarantine, and returns the
/// changes without them, because the table does not have them.
std::vector<LogChange> release_keyless_rows(Session& session, LogTable& table, std::vector<RowChange> changes) {
  if (session.tables_in_quarantine.contains(table.table.name)) {
    std::vector<RowChange*> candidates;
    std::vector<std::string> old_rows;
    for (RowChange& change : changes) {
      if (change.old_values.empty()) continue;
      candidates.push_back(&change);
      old_rows.push_back(table.encoder.refuse(change.old_values, "").row_json);
    }
    for (const std::size_t index :
         session.quarantine.release_equal_rows(session.connection, table.table.name, old_rows))
      *candidates.at(index) = {.new_values = candidates.at(index)->new_values};
  }
  std::vector<LogChange> remaining;
  for (const RowChange& change : changes) {
    if (!change.row().empty() || table.encoder.fields().empty()) remaining.push_back({&table, change});
  }
  return remaining;
}

void quarantine_change(Session& session, const LogChange& logged, std::string reason) {
  LogTable& table = *logged.table;
  const RowChange& change = logged.change;
  session.quarantine.file(session.connection, table.table.name,
                          std::array{table.encoder.refuse(change.row(), std::move(reason))});
  session.tables_in_quarantine.insert(table.table.name);
  ++table.counts.quarantined;
  // No later change refers to the old row, so it would stay for ever.
  const bool is_keyless_update = table.table.relation->key.empty() && change.operation == Operation::update;
  if (!table.table.is_archive() && (is_keyless_update || table.moves_key(change))) {
    table.has_lost_rows = table.has_lost_rows || std::ranges::any_of(change.new_values, &Value::is_absent);
    try_in_order(session, std::array{LogChange{&table, {Operation::remove, change.old_values}}});
  }
}

}  // namespace

void apply_carefully(Session& session, std::span<const LogChange> changes) {
  ChangesByTable changes_by_table;
  for (const auto& [table, change] : changes) changes_by_table[table].push_back(change);
  std::set<LogTable*> done = apply_net_effects(session, changes_by_table);
  std::vector<LogChange> remaining;
  for (const auto& [table, own] : changes_by_table) {
    if (!table->table.relation->key.empty()) continue;
    remaining.append_range(release_keyless_rows(session, *table, fold(*table, own).value_or(own)));
    done.insert(table);
  }
  remaining.insert_range(remaining.begin(), changes | std::views::filter([&](const LogChange& logged) {
                                              return !done.contains(logged.table);
                                            }));
  bisect_changes(session, remaining, [&](std::span<const LogChange> range, std::optional<std::string> reason) {
    release_keys(session, range);
    if (reason) quarantine_change(session, range.front(), std::move(*reason));
  });
}

}  // namespace rowtide::postgres

#include "sinks/postgres/apply.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "change/text.hpp"
#include "pipeline/stop.hpp"
#include "sinks/postgres/blocked_rows.hpp"
#include "sinks/postgres/foreign_key_check.hpp"
#include "sinks/postgres/rejected_rows.hpp"

namespace rowtide::postgres {
namespace {

using Stages = std::span<Stage* const>;

/// Parents before their children, as far as there are no cycles.
std::vector<Stage*> parents_first(Stages stages) {
  std::vector<Stage*> sorted(stages.begin(), stages.end());
  for (auto rest = sorted.begin(); rest != sorted.end(); ++rest) {
    const auto is_ready = [&](Stage* stage) {
      return std::none_of(rest, sorted.end(), [&](Stage* other) {
        return other != stage &&
               std::ranges::contains(stage->table().existing().parents, other->table().existing().oid);
      });
    };
    if (const auto ready = std::find_if(rest, sorted.end(), is_ready); ready != sorted.end())
      std::iter_swap(rest, ready);
  }
  return sorted;
}

/// How an update is written.
enum class UpdateForm : std::uint8_t {
  update,
  /// As a delete and an insert, so that rows can exchange unique values.
  replace,
};

enum class ForeignKeyEnforcement : std::uint8_t {
  /// By the server, or not at all, as the session's `session_replication_role` says.
  by_session,
  /// By the server, with that setting changed for one statement.
  as_origin,
  by_query,
};

/// Whether another row's change can remove the cause of a row's rejection.
constexpr std::string_view is_retryable =
    "(s.error IS NULL OR s.error_code IN ('23503', '23505', '23P01') AND s.is_blocked IS NULL)";

/// PL/pgSQL to run around a statement.
struct Checks {
  std::string before;
  std::string after;
};

class Applier {
 public:
  explicit Applier(Session& session) : session_(session), connection_(session.connection) {}

  [[nodiscard]] const std::map<std::string, RowCounts>& counts() const { return counts_; }

  /// One statement for all of `group`, unless the target rejects a row.
  void apply(Stages group) {
    const auto rejection = try_apply(group, "true");
    if (!rejection) return;
    for (Stage* stage : group) {
      if (rejection->is_duplicate() && inserts_known_key(*stage))
        session_.doubt(stage->table().name, "the target already has a key that is new to the source");
      stage->create_index();
    }
    const std::vector<Stage*> sorted = parents_first(group);
    while (apply_accepted_rows(sorted)) {
    }
    std::vector<Stage*> rejecting;
    for (Stage* stage : sorted) {
      const std::uint64_t row_count = quarantine_rejected_rows(session_, *stage);
      counts_[stage->table().name].quarantined += row_count;
      if (row_count != 0 && stage->table().existing().linked) rejecting.push_back(stage);
    }
    for (Stage* stage : rejecting) {
      for (const TargetForeignKey& key : stage->get_foreign_keys()) {
        if (key.child.oid == stage->table().existing().oid)
          session_.quarantine.mark_dependents(connection_, stage->table().name, key);
      }
    }
  }

 private:
  bool inserts_known_key(Stage& stage) {
    if (stage.header().coverage == Coverage::image || stage.table().relation->key.empty() ||
        stage.counts().inserts == 0)
      return false;
    const std::string known = fmt::format("SELECT {} LIMIT 1", stage.sql().from_known(StagedOp::insert));
    return !connection_.execute(known).empty() ||
           connection_.execute(stage.sql().drop_repeats(stage.sql().name())).affected() != 0;
  }

  /// Deletes the rows that it applies from their stages, and stores the error of each other one. Returns whether it has
  /// applied any, which may have removed the cause of an earlier error.
  bool apply_accepted_rows(const std::vector<Stage*>& sorted) {
    const std::uint64_t row_count = count_staged_rows(sorted);
    // Deletes last: one that cascades must not take a child that is about to get another parent.
    for (Stage* stage : sorted) isolate_errors(*stage, "s.op IN ('i', 'a', 'u')");
    for (Stage* stage : sorted | std::views::reverse) isolate_errors(*stage, "s.op = 'd'");
    for (Stage* stage : sorted)
      connection_.execute(
          fmt::format("UPDATE {0} SET is_blocked = NULL WHERE is_blocked; ANALYZE {0}", stage->sql().name()));
    apply_together(sorted, is_retryable);
    for (Stage* stage : sorted) mark_blocked_duplicates(session_, *stage);
    apply_together(sorted, is_unblocked_duplicate);
    mark_blocked_orphans(session_, sorted);
    apply_together(sorted, is_unblocked_orphan);
    return count_staged_rows(sorted) != row_count;
  }

  void apply_together(Stages group, std::string_view condition) {
    if (try_apply(group, std::string(condition))) return;
    for (Stage* stage : group)
      connection_.execute(fmt::format("DELETE FROM {} s WHERE {}", stage->sql().name(), condition));
  }

  std::uint64_t count_staged_rows(Stages group) {
    std::uint64_t row_count = 0;
    for (Stage* stage : group)
      row_count += connection_.execute("SELECT count(*) FROM " + stage->sql().name()).front().count(0);
    return row_count;
  }

  void isolate_errors(Stage& stage, std::string_view operations) {
    throw_if_stopped();
    const std::array group{&stage};
    const std::string rows = fmt::format("{} AND {}", operations, is_retryable);
    const std::string range = fmt::format("{} AND {}", rows, in_current_range);
    const Writes writes = plan_writes(group, range, UpdateForm::update);
    if (writes.parts.empty()) return;
    const Checks checks = format_checks(group, writes, range);
    const std::string statements =
        fmt::format("{} {} INTO row_counts; {}", checks.before, writes.statement(), checks.after);
    // The planner does not know that a range is short, and would scan the whole table for each.
    connection_.execute(
        "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off");
    add_counts(writes, execute(group, writes,
                               "DO " + pg::quote_literal(format_isolation_loop(stage.sql(), rows, statements)) +
                                   "; SELECT current_setting('rowtide.row_counts')"));
    connection_.execute("RESET enable_seqscan; RESET enable_hashjoin; RESET enable_mergejoin");
  }

  /// Applies all the rows that meet `condition`, or none.
  std::optional<pg::ServerError> try_apply(Stages group, const std::string& condition) {
    auto rejection = try_writes(group, condition, plan_writes(group, condition, UpdateForm::update));
    if (!rejection || !rejection->is_duplicate()) return rejection;
    const Writes replacing = plan_writes(group, condition, UpdateForm::replace);
    return replacing.has_replacements() && !try_writes(group, condition, replacing) ? std::nullopt : rejection;
  }

  std::optional<pg::ServerError> try_writes(Stages group, const std::string& condition, const Writes& writes) {
    if (writes.parts.empty()) return std::nullopt;
    const Checks checks = format_checks(group, writes, condition);
    return connection_.attempt([&] {
      run_check(checks.before);
      const pg::Result row_counts = execute(group, writes, writes.statement());
      run_check(checks.after);
      add_counts(writes, row_counts);
    });
  }

  void run_check(const std::string& check) {
    if (check.empty()) return;
    connection_.execute("DO " + pg::quote_literal(fmt::format(
                                    "#variable_conflict use_column\nDECLARE violation text; BEGIN {} END", check)));
  }

  static Writes plan_writes(Stages group, const std::string& condition, UpdateForm form) {
    Writes writes;
    for (Stage* stage : group) {
      const Stage::Counts& counts = stage->counts();
      if (counts.deletes != 0) stage->sql().add_deletes(writes, condition);
      const TargetTable& target = stage->table().existing();
      const auto is_fixed = [](const TargetColumn& column) { return column.is_fixed && !column.in_primary_key; };
      if (counts.updates != 0 && ((form == UpdateForm::replace && !target.deletes_have_effects) ||
                                  std::ranges::any_of(target.columns, is_fixed))) {
        stage->sql().add_replacements(writes, condition);
      } else if (counts.updates != 0) {
        stage->sql().add_updates(writes, condition);
      }
      if (counts.inserts + counts.updates != 0) stage->sql().add_inserts(writes, condition);
    }
    return writes;
  }

  /// In a replica's session, the server can enforce foreign keys only where it would also fire no trigger and cascade
  /// no temporary delete.
  [[nodiscard]] ForeignKeyEnforcement choose_enforcement(Stages group, const Writes& writes) const {
    const auto is_linked = [](Stage* stage) { return stage->table().existing().linked; };
    if (!session_.is_replica_role() || std::ranges::none_of(group, is_linked)) return ForeignKeyEnforcement::by_session;
    const auto has_triggers = [](Stage* stage) { return stage->table().existing().has_triggers; };
    return writes.has_replacements() || std::ranges::any_of(group, has_triggers) ? ForeignKeyEnforcement::by_query
                                                                                 : ForeignKeyEnforcement::as_origin;
  }

  pg::Result execute(Stages group, const Writes& writes, const std::string& sql) {
    if (choose_enforcement(group, writes) != ForeignKeyEnforcement::as_origin) return connection_.execute(sql);
    pg::Result result = connection_.execute("SET LOCAL session_replication_role = origin; " + sql);
    connection_.defer("SET LOCAL session_replication_role = replica");
    return result;
  }

  Checks format_checks(Stages group, const Writes& writes, const std::string& condition) {
    const bool is_by_query = choose_enforcement(group, writes) == ForeignKeyEnforcement::by_query;
    Checks checks;
    for (Stage* stage : group) {
      if (!is_by_query && stage->counts().deletes == 0) continue;
      for (const TargetForeignKey& key : stage->get_foreign_keys()) {
        if (is_by_query) {
          checks.after += format_foreign_key_check(key, *stage, condition);
        } else if (key.has_delete_action && key.parent.oid == stage->table().existing().oid &&
                   session_.has_claim(key.child.label)) {
          checks.before += format_cascade_check(key, *stage, find_stage(group, key.child.oid), condition);
        }
      }
    }
    return checks;
  }

  /// `result` is the text of an array with a number for each part of `writes`, or an empty one.
  void add_counts(const Writes& writes, const pg::Result& result) {
    const std::string array = result.front().text(0);
    for (const auto& [part, text] :
         std::views::zip(writes.parts, split(std::string_view{array}.substr(1, array.size() - 2), ','))) {
      const std::uint64_t row_count = parse_number<std::uint64_t>(text).value_or(0);
      RowCounts& counts = counts_[part.table];
      if (part.kind == Writes::Kind::remove) counts.deleted += row_count;
      if (part.kind == Writes::Kind::update) counts.updated += row_count;
      if (part.kind == Writes::Kind::insert) counts.inserted += row_count;
    }
  }

  Session& session_;
  pg::Connection& connection_;
  std::map<std::string, RowCounts> counts_;
};

}  // namespace

std::map<std::string, RowCounts> apply_stages(Session& session, Stages stages) {
  Applier applier(session);
  std::vector<Stage*> linked;
  for (Stage* const& stage : stages) {
    if (stage->table().existing().linked) {
      linked.push_back(stage);
    } else {
      applier.apply({&stage, 1});
    }
  }
  applier.apply(linked);
  return applier.counts();
}

}  // namespace rowtide::postgres

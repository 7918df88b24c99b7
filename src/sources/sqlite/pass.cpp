#include "sources/sqlite/pass.hpp"

#include <algorithm>
#include <utility>

#include "change/bytes.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"
#include "pipeline/reset_guard.hpp"
#include "pipeline/stop.hpp"
#include "sources/sqlite/key_check.hpp"
#include "sources/sqlite/unchecked.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::size_t batch_bytes = 2 * mebibyte;
constexpr std::size_t spool_memory = 32 * mebibyte;

}  // namespace

Pass::Pass(const Round& round, Depth depth)
    : round_(round), depth_(depth), sequences_(round.sequences()), spool_(round.state_folder, spool_memory) {}

void Pass::compare(TrackedTable& table, const Ranges& changed) {
  TableState& state = table.state();
  const auto needs_image = [&] {
    return !table.ledger_applies() || round_.sink.need(table.relation()) != Need::changes;
  };
  const bool replaced = state.generation != round_.bookmark.generation;
  const std::uint64_t rows_before = state.entries;
  Coverage coverage =
      state.unloaded || (replaced && round_.sink_compares()) || needs_image() ? Coverage::image : Coverage::changes;
  // The sink's own comparison guards a replaced file, if it has one.
  const bool is_guarded = replaced ? !round_.sink_compares() : round_.rewrite != Rewrite::none;
  if (is_guarded) rows_copied_ += rows_before;
  if (coverage == Coverage::changes && changed.empty() && is_settled(table)) return;
  const bool counts_deletes = is_guarded && (replaced || may_be_restored(table));
  Changes changes;
  // The rows may show that the table needs another key or wider types, and the sink may then want all of them.
  for (;; coverage = Coverage::image) {
    changes = scan(table, coverage, changed);
    table.reshape();
    // Otherwise inserts are strict, and the sink notices a second row with the same key.
    const bool sink_would_merge =
        changes.header.keys_may_repeat || table.rules().deletes != Deletes::mirror || !round_.sink_compares();
    const bool check_keys = coverage == Coverage::image ||
                            (changes.has_inserts && sink_would_merge && key_has_spellings(*table.relation()));
    if (check_keys && table.ledger_applies() && keys_collide(round_.ledger, table, round_.file)) table.abandon_key();
    if (coverage == Coverage::image ? table.ledger_applies() : !needs_image()) break;
  }

  if (is_guarded && replaced && coverage == Coverage::image) {
    rows_lost_ += rows_before;
  } else if (is_guarded &&
             (replaced || (coverage == Coverage::changes && table.is_announced() && !table.has_added_key()))) {
    rows_lost_ += changes.update_count + (counts_deletes ? changes.delete_count : 0);
  } else if (counts_deletes && !changes.keeps_deleted) {
    // A migration, or rowids that VACUUM has renumbered, would make every row count as overwritten.
    rows_lost_ += rows_before - std::min(rows_before, state.entries);
  }

  const bool reshaped = !table.is_announced();
  const std::int64_t earlier_sequence = state.sequence;
  const bool keys_may_repeat = changes.header.keys_may_repeat;
  changes.header = round_.announce(table, coverage, sequences_);
  changes.header.keys_may_repeat = keys_may_repeat;
  if (reshaped || coverage == Coverage::image || !changes.batches.empty() || state.sequence != earlier_sequence) {
    tables_.push_back(std::move(changes));
  }
}

/// False if the table has lost its oldest row and not its newest, or all rows, as in a purge before a VACUUM.
bool Pass::may_be_restored(TrackedTable& table) const {
  if (!table.ledger_applies()) return true;
  RowReader reader(round_.file.database(), table);
  reader.seek("");
  if (!reader.next()) return round_.rewrite == Rewrite::alone;
  LedgerCursor cursor(round_.ledger, rows_shelf(table));
  cursor.seek("");
  // Only rowids show the order of the inserts.
  if (table.schema().without_rowid || cursor.peek() == nullptr || cursor.peek()->identity >= reader.identity())
    return true;
  cursor.seek(reader.last_identity() + '\0');
  return cursor.peek() != nullptr;
}

/// Whether a table whose pages are unchanged has nothing else to be looked at for.
bool Pass::is_settled(TrackedTable& table) const {
  const TableState& state = table.state();
  const auto counted = sequences_.find(table.name());
  return depth_ != Depth::full && table.is_announced() && state.generation == round_.bookmark.generation &&
         state.sequence == (counted != sequences_.end() ? counted->second : 0) &&
         (!state.has_unchecked || (depth_ == Depth::by_class && !table.is_snapshot()));
}

Pass::Changes Pass::scan(TrackedTable& table, Coverage coverage, const Ranges& changed) {
  TableState& state = table.state();
  Candidates candidates = round_.select(table);
  const bool reads_all = coverage == Coverage::image || depth_ == Depth::full || !table.is_announced() ||
                         state.generation != round_.bookmark.generation;
  // A class knows nothing of what a change of schema or configuration, or a VACUUM, does to old rows.
  if (reads_all || state.schema_version != round_.bookmark.file.schema_version) candidates.add_everything();
  if (coverage == Coverage::image) {
    round_.forget_rows(table);
    table.mark_delivered();
  }
  const std::vector<std::string>& named = candidates.sorted();
  const bool finds_all = candidates.is_everything() || depth_ == Depth::audit;
  Ranges ranges = reads_all ? Ranges::everything() : changed;
  if (finds_all) ranges.merge(take_up(round_.ledger, table));
  const std::uint64_t entries = state.entries;

  Changes changes{.keeps_deleted = table.rules().deletes == Deletes::keep};
  std::uint64_t missed = 0;
  Differ differ(round_, table, coverage);
  differ.listen([&](std::string_view identity, Operation operation) {
    changes.has_inserts = changes.has_inserts || operation == Operation::insert;
    const bool delivered = operation != Operation::remove || !changes.keeps_deleted;
    if (!candidates.is_everything() && finds_all && delivered && !std::ranges::binary_search(named, identity)) ++missed;
  });
  if (finds_all) {
    for (const Range& range : ranges) scan_range(differ, range, changes);
    if (ranges.is_everything() && differ.entries_seen() != entries) round_.ledger.fail_damaged("rows are missing");
  } else {
    for (const std::string& identity : named) scan_range(differ, {identity, identity}, changes);
  }
  differ.listen({});
  spool(differ, changes);

  const bool one_snapshot = round_.file.get_version() == round_.pages.get_version();
  const bool saw_all_at_once = finds_all && one_snapshot;
  state.twins_possible = table.keys_move() && (state.twins_possible || !saw_all_at_once);
  if (differ.has_departed()) settle_moved_keys(differ, changes);
  changes.header.keys_may_repeat = state.twins_possible;
  if (saw_all_at_once) state.twins_possible = false;
  if ((!finds_all || round_.file.get_version() != round_.pages.get_version()) && round_.tracks_pages_of(table))
    put_off(round_.ledger, table, ranges);
  // A commit between two pieces came after the class was asked, and is no fault of the class.
  if (missed != 0 && one_snapshot) audit_finds_[table.name()] = missed;
  return changes;
}

void Pass::scan_range(Differ& differ, Range range, Changes& changes) {
  while (!differ.advance(range, batch_bytes)) flush_and_yield(differ, changes);
  if (differ.changes().byte_size() >= batch_bytes || round_.file.must_yield()) flush_and_yield(differ, changes);
}

void Pass::settle_moved_keys(Differ& differ, Changes& changes) {
  changes.update_count = changes.delete_count = 0;
  for (Spool::Ticket& ticket : std::exchange(changes.batches, {})) {
    differ.pair_up(spool_.load(ticket, buffer_));
    ticket = {};
    flush_and_yield(differ, changes);
  }
  while (!differ.drain_departed(batch_bytes)) flush_and_yield(differ, changes);
  spool(differ, changes);
}

void Pass::spool(Differ& differ, Changes& changes) {
  differ.rest();
  const RowBatch& found = differ.changes();
  for (std::size_t index = 0; index < found.size(); ++index) {
    const Operation operation = found[index].operation;
    if (operation == Operation::update) ++changes.update_count;
    if (operation == Operation::remove && !changes.keeps_deleted) ++changes.delete_count;
  }
  if (!differ.changes().empty()) changes.batches.push_back(spool_.store(std::exchange(differ.changes(), {})));
}

void Pass::flush_and_yield(Differ& differ, Changes& changes) {
  spool(differ, changes);
  round_.file.yield();
}

void Pass::deliver(bool position_moved) {
  guard_against_reset(round_.plan, rows_lost_, rows_copied_);
  if (tables_.empty() && !position_moved && !round_.ledger.has_changes()) return;
  Sink& sink = round_.sink;
  sink.begin();
  for (Changes& changes : tables_) {
    sink.define(changes.header);
    for (Spool::Ticket& ticket : changes.batches) {
      throw_if_stopped();
      RowBatch& batch = spool_.load(ticket, buffer_);
      batch.rebind(changes.header.relation);
      sink.write(batch);
    }
  }
  sink.commit(round_.commit(), Durability::now);
  round_.ledger.settle();

  for (const auto& [table, missed] : audit_finds_) {
    round_.metrics.count(clean_text(table), {.audit_finds = missed});
    log::warning(
        "{}: the audit found and delivered {} that the class {} missed. If the application often writes so, "
        "give the table another class",
        table, log::count(missed, "change"), name_of(round_.plan.rules(table).entry.table_class));
  }
}

}  // namespace rowtide::sqlite

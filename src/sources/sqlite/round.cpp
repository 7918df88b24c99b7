#include "sources/sqlite/round.hpp"

#include <fmt/core.h>

#include "change/text.hpp"
#include "sources/sqlite/differ.hpp"

namespace rowtide::sqlite {
namespace {

Shelf states_shelf() { return Ledger::shelf("states"); }

/// While it lives, a query is interrupted once a writer has waited for it long enough.
class LockLimit {
 public:
  explicit LockLimit(SourceFile& file) : handle_(file.database().get()) {
    constexpr int instructions_between_checks = 5000;
    const auto must_yield = [](void* source) { return static_cast<SourceFile*>(source)->must_yield() ? 1 : 0; };
    if (file.blocks_writers()) sqlite3_progress_handler(handle_, instructions_between_checks, must_yield, &file);
  }
  LockLimit(const LockLimit&) = delete;
  LockLimit& operator=(const LockLimit&) = delete;
  ~LockLimit() { sqlite3_progress_handler(handle_, 0, nullptr, nullptr); }

 private:
  sqlite3* handle_;
};

std::optional<std::int64_t> highest_reusable_key(const Database& database, const TrackedTable& table) {
  const TableSchema& schema = table.schema();
  const std::vector<std::string>& key = table.rules().entry.key;
  if (table.rules().deletes == Deletes::mirror || !schema.key_is_rowid || schema.autoincrement) return std::nullopt;
  if (!key.empty() && key != schema.key_names()) return std::nullopt;
  return database.integer(
      fmt::format("SELECT max({}) FROM {}", quote_name(schema.key_names().front()), quote_name(schema.name)));
}

}  // namespace

Candidates Round::select(const TrackedTable& table) const {
  const Shelf notes = Ledger::shelf("notes on " + table.name());
  Candidates candidates;
  file.yield();
  try {
    const LockLimit limit(file);
    tracker_for(table.rules().entry.table_class)(
        {file.database(), plan, schema, utf8_database, table.schema(), ledger, notes}, candidates);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::failed || !file.must_yield()) throw;
    // The comparison can read in pieces, which the class's queries cannot.
    ledger.clear(notes);
    candidates.add_everything();
  }
  return candidates;
}

void Round::forget_rows(TrackedTable& table) const {
  ledger.clear(rows_shelf(table));
  table.state().entries = 0;
  table.state().twins_possible = false;
  table.state().unloaded.reset();
}

std::map<std::string, std::int64_t> Round::sequences() const {
  const std::string query = "SELECT name, seq FROM sqlite_sequence";
  std::map<std::string, std::int64_t> highest;
  if (!file.database().compiles(query)) return highest;
  for (Statement rows(file.database(), query); rows.step();) highest[rows.text(0)] = rows.integer(1);
  return highest;
}

TableHeader Round::announce(TrackedTable& table, Coverage coverage,
                            const std::map<std::string, std::int64_t>& sequences) const {
  TableState& state = table.state();
  const auto counted = sequences.find(table.name());
  const auto highest_key = highest_reusable_key(file.database(), table);
  state.sequence = counted != sequences.end() ? counted->second : highest_key.value_or(0);
  state.generation = bookmark.generation;
  state.schema_version = bookmark.file.schema_version;
  table.mark_delivered();
  save(table);
  const bool replaces = coverage == Coverage::image && !sink_compares() &&
                        (starting_over || sink.need(table.relation()) != Need::everything);
  return {.relation = table.relation(),
          .coverage = coverage,
          .generation = bookmark.generation,
          .sequence = table.schema().autoincrement ? std::optional{state.sequence} : std::nullopt,
          .highest_key = highest_key,
          .replaces = replaces};
}

void Round::save(TrackedTable& table) const {
  const std::string bytes = table.state().encode();
  if (bytes != ledger.get(states_shelf(), table.name())) ledger.put(states_shelf(), table.name(), bytes);
}

Position Round::commit() const {
  bookmark.ledger = ledger.commit();
  return bookmark.encode();
}

TableState saved_state(Ledger& ledger, const std::string& table) {
  return TableState::decode(ledger.get(states_shelf(), table));
}

}  // namespace rowtide::sqlite

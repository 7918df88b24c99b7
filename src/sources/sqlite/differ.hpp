#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/sink.hpp"
#include "sources/sqlite/ledger_cursor.hpp"
#include "sources/sqlite/round.hpp"
#include "sources/sqlite/row_reader.hpp"
#include "sources/sqlite/source_file.hpp"

namespace rowtide::sqlite {

/// The ledger's shelf for a table's rows.
Shelf rows_shelf(const TrackedTable& table);

/// Compares rows of one table with the ledger, brings the ledger up to date, and collects what differs.
///
/// A key may leave one identity and turn up at another. Such keys are therefore held back until every range has been
/// compared: pair_up() then corrects the inserts, and drain_departed() gives the deletes.
class Differ {
 public:
  /// Told of each identity at which something differs.
  using Listener = std::function<void(std::string_view identity, Operation operation)>;

  Differ(const Round& round, TrackedTable& table, Coverage coverage);

  void listen(Listener listener) { listener_ = std::move(listener); }

  /// Compares from the start of `range`, which moves up, until changes() has `batch_bytes` or the file must pause.
  /// Returns whether the range is done. Ranges must come in rising order.
  bool advance(Range& range, std::size_t batch_bytes);
  /// Writes the ledger and lets go of the source, so that the one can commit and the other pause.
  void rest();
  RowBatch& changes() { return changes_; }
  /// How many ledger entries the ranges have held.
  [[nodiscard]] std::uint64_t entries_seen() const { return entries_seen_; }

  [[nodiscard]] bool has_departed() const { return has_departed_; }
  /// Adds `found` to changes(), with each insert of a key that only moved dropped or made an update.
  void pair_up(const RowBatch& found);
  /// Adds deletes to changes(), as advance() would. Returns whether all are done.
  bool drain_departed(std::size_t batch_bytes);

 private:
  void compare_row();
  void withdraw(const LedgerEntry* known);
  void depart(const LedgerEntry& entry);
  void emit(Operation operation, Row row);
  void emit_delete(Row key);
  bool redeliver(std::string_view key);
  void record(std::uint64_t hash);
  [[nodiscard]] std::uint64_t hash_of(Row row) const;
  const std::string& encode_key(Row row);
  Row decode_key(std::string_view key);

  SourceFile& file_;
  Ledger& ledger_;
  TrackedTable& table_;
  Coverage coverage_;
  /// The sink holds on to rows that stop matching the filter.
  bool archived_;
  RowReader reader_;
  LedgerCursor cursor_;
  Listener listener_;
  RowBatch changes_;
  std::uint64_t entries_seen_ = 0;
  bool has_departed_ = false;
  std::string key_;
  std::vector<Value> key_values_;
  std::vector<Value> old_values_;
};

}  // namespace rowtide::sqlite

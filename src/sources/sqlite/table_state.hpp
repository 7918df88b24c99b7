#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "sources/sqlite/column_type.hpp"
#include "sources/sqlite/ranges.hpp"

namespace rowtide::sqlite {

/// What the ledger keeps about a table besides its rows.
struct TableState {
  struct ColumnState {
    /// See ColumnTyper.
    std::string signature;
    ColumnTyper::Evidence evidence = 0;
  };

  /// A hash of how identities and keys are made. Entries of another layout mean nothing. Zero for an unknown table.
  std::uint64_t layout = 0;
  /// A hash of the relation and rules that the sink was last given.
  std::uint64_t shape = 0;
  std::int64_t generation = 0;
  /// The schema cookie at the last pass. VACUUM, which may renumber rows, changes it.
  std::int64_t schema_version = 0;
  std::int64_t sequence = 0;
  std::uint64_t entries = 0;
  /// The declared key cannot identify rows in the target.
  bool keyed_by_rowid = false;
  /// One key may have several entries, as rows were seen at different moments.
  bool twins_possible = false;
  /// Some comparisons have been put off.
  bool has_unchecked = false;
  /// The rows that a load has still to copy.
  std::optional<Range> unloaded;
  std::map<std::string, ColumnState> columns;

  [[nodiscard]] std::string encode() const;
  /// No bytes give the state of an unknown table.
  static TableState decode(std::string_view bytes);
};

}  // namespace rowtide::sqlite

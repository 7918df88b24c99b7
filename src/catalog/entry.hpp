// What a catalog says about one table.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rowtide {

enum class TableClass : std::uint8_t { append_only, mutable_rows, open_row, follow_parent, snapshot };
constexpr std::array<std::string_view, 5> table_class_names{"append_only", "mutable", "open_row", "follow_parent",
                                                            "snapshot"};

enum class CursorKind : std::uint8_t { integer, timestamp };
constexpr std::array<std::string_view, 2> cursor_kind_names{"integer", "timestamp"};

/// What a delete in the source does to the copy.
enum class Deletes : std::uint8_t { mirror, keep, mark };
constexpr std::array<std::string_view, 3> deletes_names{"mirror", "keep", "mark"};

struct Cursor {
  std::string column;
  CursorKind kind = CursorKind::integer;
};

struct StateColumn {
  std::string column;
  std::vector<std::string> terminal;
};

struct ParentLink {
  std::string table;
  std::string local;
  std::string remote;
};

struct TableEntry {
  TableClass table_class = TableClass::snapshot;
  /// Empty means the table's primary key.
  std::vector<std::string> key;
  std::optional<Cursor> cursor;
  std::optional<StateColumn> state;
  std::optional<ParentLink> parent;
  /// What `since` and `until` look at.
  std::string time_column;
  std::vector<std::string> json_columns;
  /// Only checked for existence.
  std::vector<std::string> described_columns;
  std::optional<Deletes> deletes;
  /// No captured release has the table yet.
  bool provisional = false;
};

inline std::string_view name_of(TableClass table_class) {
  return table_class_names.at(static_cast<std::size_t>(table_class));
}

}  // namespace rowtide

// The pages of SQLite's b-trees, and the records on them. Nothing here reads a file.
// Bytes that do not make sense throw an Error of the kind `malformed`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "rowtide/value.hpp"
#include "sources/sqlite/snapshot/wal_format.hpp"

namespace rowtide::sqlite {

struct Cell {
  /// On an interior page: the subtree whose keys come before this cell's.
  PageNumber child = 0;
  /// In a table that has rowids.
  std::int64_t rowid = 0;
  /// The start of the record. An interior page of a table with rowids has none.
  std::string_view local;
  /// The rest of the record is on a chain of pages that starts here.
  PageNumber overflow = 0;
  std::uint64_t overflow_bytes = 0;
};

/// A view of any page but the database's first.
class BtreePage {
 public:
  /// `usable` is the page without its reserved bytes.
  explicit BtreePage(std::string_view usable);

  [[nodiscard]] bool is_leaf() const { return is_leaf_; }
  /// If not, the records are the keys, and interior pages hold rows too.
  [[nodiscard]] bool has_rowids() const { return has_rowids_; }
  [[nodiscard]] std::size_t size() const { return pointers_.size() / 2; }
  [[nodiscard]] Cell cell(std::size_t index) const;
  /// On an interior page: the subtree after the last cell.
  [[nodiscard]] PageNumber last_child() const { return last_child_; }

 private:
  [[nodiscard]] std::size_t local_size(std::uint64_t record_size) const;

  std::string_view bytes_;
  std::string_view pointers_;
  bool is_leaf_ = false;
  bool has_rowids_ = false;
  PageNumber last_child_ = 0;
};

/// A view of one page of a chain.
struct OverflowPage {
  explicit OverflowPage(std::string_view usable);

  PageNumber next = 0;
  std::string_view content;
};

/// The first `count` values of a record, of which `start` need hold no more. Text is in the database's encoding.
std::vector<Value> leading_values(std::string_view start, std::size_t count);

}  // namespace rowtide::sqlite

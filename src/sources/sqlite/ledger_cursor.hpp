#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sources/sqlite/ledger.hpp"

namespace rowtide::sqlite {

/// Stands for the hash of a row that a filter now hides, but that an archive may still hold.
constexpr std::uint64_t withdrawn = 0;

/// What the sink was last given of one row.
struct LedgerEntry {
  std::string_view identity;
  std::uint64_t hash = 0;
  /// The key's values, as put_value() writes them. Empty if the key is the rowid.
  std::string_view key;
};

/// Walks one table's entries in the order of their identities, and edits them on the way.
/// Entries are packed into pages, and only a page that changed is written again.
class LedgerCursor {
 public:
  LedgerCursor(Ledger& ledger, Shelf shelf) : ledger_(ledger), shelf_(shelf) {}
  LedgerCursor(const LedgerCursor&) = delete;
  LedgerCursor& operator=(const LedgerCursor&) = delete;
  ~LedgerCursor() = default;

  /// Moves to the first entry at or after `identity`. Between two flushes, it only moves forward.
  void seek(std::string_view identity);
  /// The present entry, valid until the cursor moves, or null at the end.
  const LedgerEntry* peek();
  /// These two move on from the entry that peek() gave.
  void keep();
  void drop();
  /// Adds an entry before the one that peek() gave.
  void insert(const LedgerEntry& entry);
  /// Writes what has changed. The cursor must then seek again.
  void flush();

 private:
  void keep_before(std::string_view identity);
  void enter(std::optional<Ledger::Page> page);
  void read_entry();
  void write_out();

  Ledger& ledger_;
  Shelf shelf_;
  std::optional<Ledger::Page> page_;
  /// The rest of the page, from the present entry on.
  std::string_view unread_;
  LedgerEntry entry_;
  std::size_t entry_size_ = 0;
  bool at_last_page_ = false;
  /// The entries before the present one, as they are to be stored.
  std::string out_;
  bool changed_ = false;
};

}  // namespace rowtide::sqlite

#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <vector>

#include "sources/sqlite/ledger.hpp"
#include "sources/sqlite/snapshot/wal_format.hpp"

namespace rowtide::sqlite {

/// The pages of the tracked tables as they were when last looked at, and how they hung together. Kept in the ledger.
class PageMap {
 public:
  struct Entry {
    /// Of its bytes.
    std::uint64_t hash = 0;
    /// A hash of its table and of the keys that it lies between. Zero for an overflow page.
    std::uint64_t place = 0;
    /// The b-tree page that refers to it, or to its chain; itself for a root. Zero if it is in no tracked table.
    PageNumber parent = 0;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  explicit PageMap(Ledger& ledger);

  /// Every page from here on is in no tracked table.
  [[nodiscard]] PageNumber end() const { return static_cast<PageNumber>(entries_.size()); }
  [[nodiscard]] Entry at(PageNumber page) const { return page < entries_.size() ? entries_[page] : Entry{}; }
  [[nodiscard]] const std::set<PageNumber>& roots() const { return roots_; }

  void set(PageNumber page, const Entry& entry);
  /// Says which pages `page` refers to from now on. Each of them must be set() to name it.
  void set_children(PageNumber page, std::vector<PageNumber> children);
  /// Forgets a page and all below it.
  void release(PageNumber page);
  /// The same for a tree whose update was cut short, so that only its parents can be trusted.
  void release_tree(PageNumber root);
  /// Forgets the pages that have lost their parent and found no other, and writes what has changed to the ledger.
  void save();

 private:
  Ledger& ledger_;
  std::vector<Entry> entries_;
  std::unordered_map<PageNumber, std::vector<PageNumber>> children_;
  std::set<PageNumber> roots_;
  /// Each with the parent that no longer refers to it.
  std::vector<std::pair<PageNumber, PageNumber>> disowned_;
  std::set<PageNumber> changed_chunks_;
};

}  // namespace rowtide::sqlite

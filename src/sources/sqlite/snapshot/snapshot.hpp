#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sources/sqlite/snapshot/commit_tracker.hpp"

namespace rowtide::sqlite {

/// The pages of one committed state of a database. Each is read from the WAL or the database file, and validated
/// before it is returned, so no caller sees a byte of another state.
class Snapshot {
 public:
  Snapshot(CommitTracker& tracker, ReadMode mode);

  [[nodiscard]] const SnapshotLayout& get_layout() const { return layout_; }
  [[nodiscard]] std::uint32_t get_page_size() const { return page_size_; }
  /// At least the size of the database.
  [[nodiscard]] std::uint64_t get_byte_count() const { return byte_count_; }

  /// Valid until the next read. Past the end of the file, the bytes are zero. Throws SnapshotConflict if the page was
  /// overwritten.
  std::string_view read_page(PageNumber page);
  /// Returns nothing instead, if the page is known to be written since the snapshot began.
  std::optional<std::string_view> try_read_page(PageNumber page);

 private:
  struct End {
    void operator()(CommitTracker* tracker) const { tracker->end_snapshot(); }
  };

  std::optional<std::string_view> read_from_wal(PageNumber page);
  std::optional<std::string_view> read_from_database(PageNumber page);

  SnapshotLayout layout_;
  std::unique_ptr<CommitTracker, End> tracker_;
  std::uint32_t page_size_;
  std::uint64_t byte_count_;
  /// The first pages that were read. The application is likely to write them again soon.
  std::unordered_map<PageNumber, std::string> cache_;
  std::string frame_;
  /// Consecutive pages of the database file. Their number grows while pages are read in order.
  std::string readahead_;
  PageNumber readahead_start_ = 0;
  PageNumber readahead_count_ = 0;
  std::vector<PageNumber> overwritten_pages_;
};

}  // namespace rowtide::sqlite

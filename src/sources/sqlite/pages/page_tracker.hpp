#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "observe/metrics.hpp"
#include "sources/sqlite/pages/tree_walk.hpp"
#include "sources/sqlite/tracked_table.hpp"

namespace rowtide::sqlite {

/// Tells from the pages that were written where a table's rows may have changed.
class PageTracker {
 public:
  using Clock = std::chrono::steady_clock;

  PageTracker(SourceFile& file, Ledger& ledger, Metrics& metrics, bool has_background_scan);

  void request_full_scan() { written_pages_.reset(); }

  /// Returns, for each of `tables`, the ranges in which it may differ from what it was at the last saved update. Any
  /// other table is no longer tracked. It may restart the file's read transaction.
  std::vector<Ranges> update(std::span<TrackedTable* const> tables);
  /// Must follow each update, before the ledger commits. It needs no read transaction.
  void save();
  /// Discards an update that was not saved, after the ledger's own rollback.
  void roll_back();
  /// Starts to track a table whose rows were read at the file's current version.
  void start_tracking(TrackedTable& table);

  /// The file's version at which the last update found the changed pages. Rows that are read at another are not those
  /// that the map stands for.
  [[nodiscard]] std::uint64_t get_version() const { return version_; }
  /// The last update had to hash every page.
  [[nodiscard]] bool has_scanned() const { return has_scanned_; }
  /// When the background scan needs another update.
  [[nodiscard]] Clock::time_point get_next_background_scan() const { return next_background_scan_; }

 private:
  void scan_all_pages();
  void run_background_scan();
  bool may_differ(PageNumber page);
  void mark_changed(PageNumber page);
  Ranges walk(TrackedTable& table);
  void read_trees();

  SourceFile& file_;
  Ledger& ledger_;
  Metrics& metrics_;
  bool has_background_scan_;
  PageReader reader_;
  std::unique_ptr<PageMap> map_;
  bool has_unsaved_map_ = false;
  std::map<std::string, Tree> trees_;
  /// The schema cookie at which the trees were read.
  std::optional<std::int64_t> trees_cookie_;
  /// Those that may differ from the saved map.
  WrittenPages written_pages_;
  /// Those that do, and their ancestors.
  std::unordered_set<PageNumber> changed_pages_;
  std::uint64_t version_ = 0;
  bool has_scanned_ = false;
  bool needs_another_scan_ = false;
  PageNumber background_scan_page_ = 1;
  Clock::time_point next_background_scan_ = Clock::time_point::max();
};

}  // namespace rowtide::sqlite

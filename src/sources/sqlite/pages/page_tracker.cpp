#include "sources/sqlite/pages/page_tracker.hpp"

#include <algorithm>
#include <utility>

#include "change/hash.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::sqlite {
namespace {

using namespace std::chrono_literals;

/// The background scan works this long at a time, which is a thousandth of a core.
constexpr auto background_scan_duration = 1ms;
constexpr auto background_scan_interval = 1s;

}  // namespace

PageTracker::PageTracker(SourceFile& file, Ledger& ledger, Metrics& metrics, bool has_background_scan)
    : file_(file),
      ledger_(ledger),
      metrics_(metrics),
      has_background_scan_(has_background_scan),
      reader_(file),
      map_(std::make_unique<PageMap>(ledger)) {}

std::vector<Ranges> PageTracker::update(std::span<TrackedTable* const> tables) {
  version_ = file_.get_version();
  merge_pages(written_pages_, file_.get_tracker().take_written_pages());
  has_scanned_ = !written_pages_ && !map_->roots().empty();
  if (!written_pages_) scan_all_pages();
  read_trees();
  changed_pages_ = {};
  for (const PageNumber page : written_pages_.value()) {
    if (may_differ(page)) mark_changed(page);
  }
  if (!has_scanned_ && Clock::now() >= next_background_scan_) run_background_scan();
  // With a rollback journal, every change is found by a scan anyway.
  if (!has_background_scan_ || !file_.is_wal_mode()) {
    next_background_scan_ = Clock::time_point::max();
  } else if (next_background_scan_ <= Clock::now() || next_background_scan_ == Clock::time_point::max()) {
    next_background_scan_ = Clock::now() + background_scan_interval;
  }

  has_unsaved_map_ = true;
  std::vector<Ranges> changes;
  std::set<PageNumber> obsolete_roots = map_->roots();
  for (TrackedTable* table : tables) {
    changes.push_back(walk(*table));
    obsolete_roots.erase(trees_[table->name()].root);
  }
  for (const PageNumber root : obsolete_roots) {
    if (map_->roots().contains(root)) map_->release(root);
  }
  changed_pages_ = {};
  return changes;
}

void PageTracker::save() {
  map_->save();
  has_unsaved_map_ = false;
  written_pages_.emplace();
  if (std::exchange(needs_another_scan_, false)) request_full_scan();
}

void PageTracker::roll_back() {
  if (std::exchange(has_unsaved_map_, false)) map_ = std::make_unique<PageMap>(ledger_);
}

void PageTracker::start_tracking(TrackedTable& table) {
  // The next ledger commit may be that of a later table, and a conflict may come before it.
  has_unsaved_map_ = true;
  read_trees();
  try {
    walk(table);
  } catch (const SnapshotConflict&) {
    // The file has a new version, so the next scan compares all rows anyway.
    map_->release_tree(trees_[table.name()].root);
  }
  map_->save();
}

/// The scan needs no consistent snapshot: a page that is written while it runs is among the written pages afterwards.
void PageTracker::scan_all_pages() {
  // A file that replaces another may have the same cookie.
  trees_cookie_.reset();
  std::unordered_set<PageNumber> pages;
  for (PageNumber page = 1; page < map_->end(); ++page) {
    if (may_differ(page)) pages.insert(page);
  }
  if (has_scanned_) metrics_.count_page_scan();
  written_pages_ = std::move(pages);
  if (!has_scanned_ || file_.is_locked()) return;
  // The longer a snapshot is in use, the more of its pages are overwritten.
  file_.run_between_reads([] {});
  version_ = file_.get_version();
  merge_pages(written_pages_, file_.get_tracker().take_written_pages());
  if (!written_pages_) throw SnapshotConflict(file_.get_tracker().get_path());
}

/// Whatever this finds, the written pages lack.
void PageTracker::run_background_scan() {
  std::uint64_t page_count = 0;
  for (const auto deadline = Clock::now() + background_scan_duration;
       background_scan_page_ < map_->end() && Clock::now() < deadline; ++background_scan_page_) {
    const PageNumber page = background_scan_page_;
    if (changed_pages_.contains(page) || map_->at(page).parent == 0) continue;
    if (const auto bytes = reader_.try_read(page); !bytes || stable_hash(*bytes) == map_->at(page).hash) continue;
    written_pages_.value().insert(page);
    mark_changed(page);
    ++page_count;
  }
  if (background_scan_page_ >= map_->end()) background_scan_page_ = 1;
  if (page_count == 0) return;
  // No new version has made SQLite drop its cache.
  file_.database().execute("PRAGMA shrink_memory");
  metrics_.count_unannounced_pages(page_count);
  log::warning(
      "the background scan found {} that changed without a WAL frame; delivering their rows. Does something write to "
      "the file without SQLite?",
      log::count(page_count, "page"));
  needs_another_scan_ = true;
}

bool PageTracker::may_differ(PageNumber page) {
  const PageMap::Entry entry = map_->at(page);
  if (entry.parent == 0) return false;
  if (file_.must_yield() || stop_requested()) file_.yield();
  const std::optional<std::string_view> bytes = reader_.try_read(page);
  return !bytes || stable_hash(*bytes) != entry.hash;
}

void PageTracker::mark_changed(PageNumber page) {
  while (page != 0 && changed_pages_.insert(page).second) page = map_->at(page).parent;
}

Ranges PageTracker::walk(TrackedTable& table) {
  Tree& tree = trees_[table.name()];
  tree.has_rowids = !table.schema().without_rowid;
  const auto yield = [this, version = file_.get_version()] {
    file_.yield();
    if (file_.get_version() != version) throw Error(ErrorKind::malformed, "the file changed during the walk");
  };
  try {
    return walk_tree({reader_, *map_, changed_pages_, yield}, tree, table.identity());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::malformed) throw;
    log::debug("{}: {}, so all of its rows are compared", table.name(), error.what());
    map_->release_tree(tree.root);
    return Ranges::everything();
  }
}

void PageTracker::read_trees() {
  const std::int64_t cookie = file_.database().integer("PRAGMA schema_version");
  if (trees_cookie_ == cookie) return;
  trees_cookie_.reset();
  trees_.clear();
  for (Statement rows(file_.database(), "SELECT name, rootpage, sql FROM sqlite_schema WHERE type = 'table'");
       rows.step();) {
    trees_[rows.text(0)] = {.root = static_cast<PageNumber>(rows.integer(1)), .definition = stable_hash(rows.text(2))};
  }
  trees_cookie_ = cookie;
}

}  // namespace rowtide::sqlite

#include "sources/sqlite/snapshot/write_log.hpp"

#include <algorithm>
#include <utility>

#include "sources/sqlite/snapshot/file_locks.hpp"

namespace rowtide::sqlite {
namespace {

/// Past this many, hashing every page costs little more than reading these.
constexpr std::size_t max_written_pages = 1'000'000;
constexpr std::chrono::seconds min_persistent_wal_age{1};

bool ends_wal_file(FileEvent event) { return event == FileEvent::wal_deleted || event == FileEvent::unknown; }

}  // namespace

void merge_pages(WrittenPages& pages, WrittenPages other) {
  if (pages && other) pages->merge(*other);
  if (!other || (pages && pages->size() > max_written_pages)) pages.reset();
}

void WriteLog::WriteOrder::add(FileEvent event) {
  if (event == FileEvent::database_written && has_wal_write) has_checkpoint = true;
  if (event != FileEvent::wal_written) return;
  has_wal_write = true;
  has_wal_write_after_checkpoint = has_checkpoint;
}

void WriteLog::poll() {
  // Both are read before the events, which then explain them.
  const FileStatus previous_status = std::exchange(status_, get_file_status(path_));
  const bool was_wal_unlinked = wal_ && wal_->is_unlinked();
  if (status_.identity != previous_status.identity || !database_) reopen_database();

  events_.read(pending_events_);
  const bool had_database_event = std::exchange(has_database_event_, false);
  const bool is_wal_ended = std::ranges::any_of(pending_events_, ends_wal_file);
  apply_pending_events();
  if (was_wal_unlinked && !is_wal_ended) apply_event(FileEvent::unknown);

  // Without events, or on a file system that sends none, only the timestamp shows a write.
  const bool has_unreported_write =
      !had_database_event && !has_database_event_ && (may_miss_write_ || status_.version != previous_status.version);
  may_miss_write_ = has_unreported_write && status_.is_recent;
  if (has_unreported_write) apply_event(FileEvent::database_written);
  if (has_unreported_write && wal_ && order_.has_wal_write) apply_event(FileEvent::wal_written);
  if (!wal_) open_wal();
  if (wal_) read_wal();
  is_wal_orphaned_ = wal_ && !has_other_connection(*database_) && !wal_->is_unlinked();
  if (!pending_events_.empty()) last_activity_ = Clock::now();
}

bool WriteLog::poll_with_running_writes() {
  const bool is_exclusive = !database_ || is_exclusively_locked(*database_);
  const bool may_be_checkpointing = !wal_ || wal_->may_be_checkpointing();
  poll();
  if (wal_ && wal_->has_unverified_commit() &&
      (wal_->is_in_use() || is_exclusively_locked(*database_) || wal_->is_unlinked())) {
    return false;
  }
  // With a WAL file, the frames show which pages are being written. A rollback journal's writer has to finish.
  if (wal_ && (is_exclusive || may_be_checkpointing)) writes_.has_written_database = true;
  // SQLite ignores an empty WAL file beside a database in rollback-journal mode.
  return !is_exclusive ||
         (wal_ && (wal_->get_frames().header || is_wal_mode(database_->read_at(0, database_header_size))));
}

void WriteLog::mark_pages_unknown() {
  writes_ = {.has_written_database = true};
  ++version_;
}

Writes WriteLog::take_writes() { return std::exchange(writes_, {.pages = std::unordered_set<PageNumber>{}}); }

bool WriteLog::has_persistent_connection() const {
  return wal_ && Clock::now() - wal_opened_at_ >= min_persistent_wal_age && wal_->is_in_use();
}

void WriteLog::reopen_database() {
  database_.reset();
  apply_event(FileEvent::unknown);
  events_.add_watches();
  // If the file is replaced again meanwhile, the next poll finds that.
  database_ = std::make_shared<const File>(open_existing(path_));
  status_ = get_file_status(*database_);
}

/// Applying an event may read more, which stay pending.
void WriteLog::apply_pending_events() {
  for (std::size_t count = pending_events_.size(); count != 0; --count) {
    const FileEvent event = pending_events_.front();
    pending_events_.pop_front();
    if (event == FileEvent::database_written) has_database_event_ = true;
    apply_event(event);
  }
}

void WriteLog::apply_event(FileEvent event) {
  last_activity_ = Clock::now();
  order_.add(event);
  if (event == FileEvent::database_written) {
    writes_.has_written_database = true;
    // It is no checkpoint: a rollback journal's commit, or a copy over the file.
    if (!order_.has_wal_write || is_wal_orphaned_) mark_pages_unknown();
  } else if (event == FileEvent::wal_deleted) {
    close_wal();
  } else if (event == FileEvent::unknown) {
    wal_.reset();
    order_ = {};
    mark_pages_unknown();
  }
}

void WriteLog::open_wal() {
  std::optional<File> file = open_if_exists(append_suffix(path_, "-wal"));
  if (file) events_.read(pending_events_);
  // After a deletion, the file may be the next one of that name.
  if (file && std::ranges::none_of(pending_events_, ends_wal_file)) {
    // A write to the database from before the file was created is no checkpoint.
    apply_pending_events();
    wal_.emplace(std::move(*file), append_suffix(path_, "-shm"));
    wal_opened_at_ = Clock::now();
  } else if (order_.has_wal_write || (file && get_file_status(*file).size != 0)) {
    mark_pages_unknown();
  }
}

void WriteLog::read_wal() {
  const WalUpdate update = wal_.value().read_commits();
  if (!update.pages.empty()) {
    ++version_;
    last_activity_ = Clock::now();
    writes_.min_page_count = std::min(writes_.min_page_count, update.min_page_count);
    merge_pages(writes_.pages, WrittenPages{std::in_place, std::from_range, update.pages});
  }
  if (update.may_have_gap && may_have_lost_frames()) mark_pages_unknown();
  // The index may publish frames whose events were already applied, and pending events may be of frames already read.
  order_ = {.has_wal_write = wal_.value().get_frames().header || (order_.has_wal_write && !pending_events_.empty())};
}

bool WriteLog::may_have_lost_frames() {
  if (!events_.is_available()) return order_.has_checkpoint || !status_.is_unchanged_at(get_file_status(path_));
  events_.read(pending_events_);
  WriteOrder order = order_;
  for (const FileEvent event : pending_events_) {
    if (event == FileEvent::wal_deleted) break;
    if (event == FileEvent::unknown) return true;
    order.add(event);
  }
  // The write that resets the WAL may be in progress, but not once the new generation has a frame.
  return order.has_wal_write_after_checkpoint || (order.has_checkpoint && wal_.value().get_frames().count == 0);
}

void WriteLog::close_wal() {
  is_wal_orphaned_ = false;
  if (wal_) {
    // Later events are of the next file.
    pending_events_.push_front(FileEvent::wal_deleted);
    read_wal();
    pending_events_.pop_front();
  } else if (order_.has_wal_write) {
    mark_pages_unknown();
  }
  wal_.reset();
  order_ = {};
}

}  // namespace rowtide::sqlite

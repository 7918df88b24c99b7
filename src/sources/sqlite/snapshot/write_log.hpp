#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <unordered_set>

#include "sources/sqlite/snapshot/file_events.hpp"
#include "sources/sqlite/snapshot/wal_reader.hpp"

namespace rowtide::sqlite {

/// Nothing stands for an unknown set.
using WrittenPages = std::optional<std::unordered_set<PageNumber>>;

/// Adds `other` to `pages`. A very large set becomes unknown.
void merge_pages(WrittenPages& pages, WrittenPages other);

/// The writes since some moment.
struct Writes {
  WrittenPages pages;
  /// If not, no checkpoint has copied any of `pages` to the database file.
  bool has_written_database = false;
  /// A checkpoint may have truncated the file to this size.
  PageNumber min_page_count = UINT32_MAX;
};

/// Learns without a lock which pages the application writes, through resets and deletions of the WAL file. It either
/// proves that it has read every frame, or reports the pages as unknown. Not thread-safe.
class WriteLog {
 public:
  using Clock = std::chrono::steady_clock;

  explicit WriteLog(const std::filesystem::path& path) : path_(path), events_(path) {}

  /// Accounts for every write whose system call has returned.
  void poll();
  /// Also accounts for a write that is in progress. Returns false if that takes another call.
  bool poll_with_running_writes();
  void mark_pages_unknown();

  [[nodiscard]] const Writes& get_writes() const { return writes_; }
  /// Starts a new record.
  Writes take_writes();
  /// Rises with each commit, and whenever the pages become unknown.
  [[nodiscard]] std::uint64_t get_version() const { return version_; }

  // As of the last poll.
  [[nodiscard]] const std::shared_ptr<const File>& get_database() const { return database_; }
  [[nodiscard]] const FileStatus& get_status() const { return status_; }
  [[nodiscard]] WalFrames get_frames() const { return wal_ ? wal_->get_frames() : WalFrames{}; }
  /// Whether the application keeps a connection open, rather than connecting for each request.
  [[nodiscard]] bool has_persistent_connection() const;
  /// The database's timestamp is too recent to show another write, and no event would.
  [[nodiscard]] bool may_miss_write() const { return may_miss_write_; }
  [[nodiscard]] Clock::time_point get_last_activity() const { return last_activity_; }
  [[nodiscard]] const FileEvents& get_events() const { return events_; }

 private:
  /// The order of the writes since the WAL was last read. Only a checkpoint followed by a reset destroys frames.
  struct WriteOrder {
    bool has_wal_write = false;
    bool has_checkpoint = false;
    bool has_wal_write_after_checkpoint = false;

    void add(FileEvent event);
  };

  void reopen_database();
  void apply_pending_events();
  void apply_event(FileEvent event);
  void open_wal();
  void read_wal();
  bool may_have_lost_frames();
  void close_wal();

  std::filesystem::path path_;
  FileEvents events_;
  std::deque<FileEvent> pending_events_;
  std::shared_ptr<const File> database_;
  FileStatus status_;
  /// In the latest poll. Its write may show in `status_` only at the next.
  bool has_database_event_ = false;
  bool may_miss_write_ = false;
  std::optional<WalReader> wal_;
  Clock::time_point wal_opened_at_;
  /// At the last poll, no connection was open that could have run a checkpoint.
  bool is_wal_orphaned_ = false;
  WriteOrder order_;
  Writes writes_;
  std::uint64_t version_ = 0;
  Clock::time_point last_activity_ = Clock::now();
};

}  // namespace rowtide::sqlite

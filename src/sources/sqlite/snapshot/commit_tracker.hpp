#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <thread>
#include <vector>

#include "rowtide/error.hpp"
#include "sources/sqlite/snapshot/file_locks.hpp"
#include "sources/sqlite/snapshot/write_log.hpp"

namespace rowtide::sqlite {

/// The application has overwritten, or may have overwritten, a page that a read needs. The read can be retried.
class SnapshotConflict : public Error {
 public:
  explicit SnapshotConflict(const std::filesystem::path& path)
      : Error(ErrorKind::stale, path.string() + " changed while it was being read") {}
};

enum class ReadMode : std::uint8_t { optimistic, locked };

/// Where the pages of one committed state are.
struct SnapshotLayout {
  std::shared_ptr<const File> database;
  FileStatus status;
  WalFrames wal;
  std::uint64_t version = 0;
  /// Those written since the previous snapshot, if they are few.
  std::vector<PageNumber> hot_pages;
  /// The pages written since the previous snapshot are known.
  bool is_continuous = false;
};

/// Shares a WriteLog between a reader, which has one snapshot at a time, and a thread that polls it.
class CommitTracker {
 public:
  using Clock = std::chrono::steady_clock;

  explicit CommitTracker(const std::filesystem::path& path) : path_(path), log_(path) {}
  CommitTracker(const CommitTracker&) = delete;
  CommitTracker& operator=(const CommitTracker&) = delete;
  ~CommitTracker();

  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }
  /// Without the thread, a WAL file that is created and deleted between two reads makes the written pages unknown.
  void start_polling();

  /// Rises with each commit.
  std::uint64_t poll_version();
  /// Returns whether the version differs from `version`, as soon as it does.
  bool wait_for_commit(std::uint64_t version, Clock::duration timeout);
  bool has_persistent_connection();
  /// Those written up to the latest snapshot, since the snapshot that was the latest at the previous call.
  WrittenPages take_written_pages();

  SnapshotLayout begin_snapshot(ReadMode mode);
  /// Call it after reading pages from the database file. Returns those that may not be the snapshot's, and throws
  /// SnapshotConflict if that is unknown.
  std::vector<PageNumber> find_overwritten_pages(PageNumber first_page, PageNumber page_count);
  void end_snapshot() noexcept;

 private:
  void run(const std::stop_token& stop) noexcept;
  void poll_for_reader(std::unique_lock<std::mutex>& guard);
  void acquire_lock(std::unique_lock<std::mutex>& guard);
  void clean_up_after_lock();

  std::filesystem::path path_;
  std::mutex mutex_;
  std::condition_variable version_changed_;
  WriteLog log_;
  WrittenPages written_pages_;
  std::optional<ReadLock> lock_;
  /// The lock was complete before the snapshot began, so no read needs validation.
  bool is_pinned_ = false;
  /// A connection that closed under the lock could not delete the WAL file.
  std::optional<Clock::time_point> cleanup_at_;
  // Last, so that it is joined while the other members still exist.
  std::jthread thread_;
};

}  // namespace rowtide::sqlite

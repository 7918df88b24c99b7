#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "sources/sqlite/database.hpp"
#include "sources/sqlite/snapshot/snapshot_vfs.hpp"

namespace rowtide::sqlite {

/// The collation that sorts text by its UTF-8 bytes, whatever the database's encoding.
constexpr const char* utf8_collation = "rowtide_utf8";

/// A read-only connection to the application's database. Each read transaction is a Snapshot, which takes no lock
/// unless optimistic reads keep conflicting with the application's writes.
class SourceFile {
 public:
  explicit SourceFile(const std::filesystem::path& path) : tracker_(path) {}

  /// Runs `work` in a read transaction, and again after each SnapshotConflict. The members below are for `work`, whose
  /// statements must not outlive it.
  void read(const std::function<void()>& work);
  CommitTracker& get_tracker() { return tracker_; }

  [[nodiscard]] const Database& database() const { return *database_; }
  Snapshot& get_snapshot() { return slot_.snapshot.value(); }

  /// Ends the read transaction; every statement must be reset.
  void end_read();
  /// Starts the next one. Throws SnapshotConflict if the schema has changed.
  void begin_read();
  /// Runs `work`, which may take long, with no read transaction open.
  void run_between_reads(const std::function<void()>& work);
  /// Between two read transactions: a retry will not repeat the work so far, so its conflicts no longer count.
  void record_progress();
  /// Lets a waiting writer in, if it is time to. Every statement must be reset.
  void yield();
  /// Whether a writer may be waiting for this read transaction, and has waited long enough.
  [[nodiscard]] bool must_yield() const { return blocks_writers() && Clock::now() > yield_deadline_; }

  // These describe the latest read transaction, even after it has ended.
  [[nodiscard]] bool is_wal_mode() const { return is_wal_mode_; }
  [[nodiscard]] bool is_locked() const { return mode_ == ReadMode::locked; }
  [[nodiscard]] bool blocks_writers() const { return is_locked() && !is_wal_mode_; }
  /// Rises when a read transaction sees commits that the one before did not.
  [[nodiscard]] std::uint64_t get_version() const { return version_; }

  [[nodiscard]] bool is_utf8() const;

 private:
  using Clock = std::chrono::steady_clock;

  ReadMode choose_mode();
  void abort_read();
  void take_snapshot();
  void open_connection();
  void begin_transaction();
  [[nodiscard]] Error translate_error(int code, std::string_view message);

  CommitTracker tracker_;
  SnapshotSlot slot_;
  std::unique_ptr<Database> database_;
  /// The connection's parsed schema is of this very file, and not of one that was copied over it.
  bool is_connection_valid_ = false;
  ReadMode mode_ = ReadMode::optimistic;
  std::optional<Clock::time_point> first_conflict_;
  unsigned conflict_count_ = 0;
  Clock::time_point last_read_;
  std::string file_identity_;
  bool is_wal_mode_ = false;
  std::int64_t schema_version_ = 0;
  std::uint64_t version_ = 0;
  Clock::time_point yield_deadline_;
};

/// The canonical path of a source given as a path or as `sqlite://PATH`.
std::filesystem::path source_path(std::string_view address);

}  // namespace rowtide::sqlite

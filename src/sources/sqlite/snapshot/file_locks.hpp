// SQLite's locking protocol (lockingv3.html and walformat.html), with open file description locks. Those conflict with
// SQLite's POSIX locks, but closing another descriptor does not release them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "change/file.hpp"

namespace rowtide::sqlite {

// These only query the locks of other processes, which cannot notice that.
bool is_exclusively_locked(const File& database);
/// In WAL mode, every open connection has a lock.
bool has_other_connection(const File& database);
/// `index` is the -shm file.
bool is_index_in_use(const File& index);
bool is_checkpoint_running(const File& index);
/// Whether a writer has crashed in rollback-journal mode, so that the database holds part of a transaction.
bool has_hot_journal(const std::filesystem::path& path, const File& database);

/// Whether the WAL file exists although no connection has the database open.
bool has_orphaned_wal(const std::filesystem::path& path, const File& database);
/// Checkpoints and deletes the WAL file, as the application's last connection would have. Does nothing if another
/// connection is open, or if this user is neither the owner nor root. No thread may close one of the files meanwhile.
void remove_orphaned_wal(const std::filesystem::path& path);

/// The locks of a read transaction. They create and write no file, and need only read permission.
class ReadLock {
 public:
  explicit ReadLock(std::filesystem::path path);

  /// Takes the SHARED lock, which blocks a rollback journal's writers and the deletion of the WAL file.
  bool try_lock_database();
  /// Keeps checkpoints from copying any frame that is committed after this call. Returns false if a checkpoint is in
  /// the way, and true without a lock if there is no -shm file yet.
  bool try_lock_index(bool prefers_read_mark);
  [[nodiscard]] bool is_index_locked() const { return index_.has_value(); }

 private:
  std::filesystem::path path_;
  File database_;
  std::optional<File> index_;
};

}  // namespace rowtide::sqlite

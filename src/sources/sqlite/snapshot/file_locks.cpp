#include "sources/sqlite/snapshot/file_locks.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <utility>

#include "sources/sqlite/snapshot/file_status.hpp"

namespace rowtide::sqlite {
namespace {

struct ByteRange {
  off_t start = 0;
  off_t length = 1;
};

// In the database.
constexpr ByteRange pending_byte{0x4000'0000};
constexpr ByteRange reserved_byte{pending_byte.start + 1};
constexpr ByteRange shared_range{pending_byte.start + 2, 510};

// In the index. A checkpoint holds the first exclusively while it writes to the database.
constexpr ByteRange read_lock_0{123};
constexpr ByteRange read_lock_1{124};
constexpr ByteRange dead_man_switch{128};
constexpr std::uint64_t read_mark_1_offset = 104;
constexpr std::string_view unused_read_mark = "\xff\xff\xff\xff";

struct flock to_flock(short type, ByteRange range) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = range.start, .l_len = range.length};
}

bool set_lock(const File& file, short type, ByteRange range) {
  struct flock lock = to_flock(type, range);
  return ::fcntl(file.descriptor(), F_OFD_SETLK, &lock) == 0;
}

bool would_conflict(const File& file, short type, ByteRange range) {
  struct flock lock = to_flock(type, range);
  return ::fcntl(file.descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

bool is_exclusively_locked(const File& database) { return would_conflict(database, F_RDLCK, shared_range); }

bool has_other_connection(const File& database) { return would_conflict(database, F_WRLCK, shared_range); }

bool is_index_in_use(const File& index) { return would_conflict(index, F_WRLCK, dead_man_switch); }

bool is_checkpoint_running(const File& index) { return would_conflict(index, F_RDLCK, read_lock_0); }

bool has_hot_journal(const std::filesystem::path& path, const File& database) {
  const auto has_writer = [&] { return would_conflict(database, F_RDLCK, reserved_byte); };
  if (has_writer()) return false;
  const std::optional<File> journal = open_if_exists(append_suffix(path, "-journal"));
  // In the modes PERSIST and TRUNCATE, a commit leaves a journal with a zeroed header, or an empty one.
  return journal && journal->read_at(0, 1).find_first_not_of('\0') == 0 && !has_writer() &&
         get_file_status(database).size != 0;
}

bool has_orphaned_wal(const std::filesystem::path& path, const File& database) {
  return ::access(append_suffix(path, "-wal").c_str(), F_OK) == 0 && !has_other_connection(database);
}

void remove_orphaned_wal(const std::filesystem::path& path) {
  // SQLite may create the -shm file, which under another owner would lock the application out.
  if (::geteuid() != 0 && ::geteuid() != get_file_status(path).owner) return;
  // After a failure, the application's next connection removes the file.
  sqlite3* connection = nullptr;
  if (sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK)
    sqlite3_exec(connection, "PRAGMA schema_version", nullptr, nullptr, nullptr);
  sqlite3_close(connection);
}

ReadLock::ReadLock(std::filesystem::path path) : path_(std::move(path)), database_(open_existing(path_)) {}

bool ReadLock::try_lock_database() {
  // A writer that waits for the readers to finish holds the pending byte.
  if (!set_lock(database_, F_RDLCK, pending_byte)) return false;
  const bool is_locked = set_lock(database_, F_RDLCK, shared_range);
  set_lock(database_, F_UNLCK, pending_byte);
  return is_locked;
}

// Read lock 0 stops every checkpoint, but only after it has sorted the WAL's frames, which slows each commit. A read
// mark does not, but an older SQLite cannot rebuild the index while one is locked.
bool ReadLock::try_lock_index(bool prefers_read_mark) {
  if (index_) return true;
  std::optional<File> index = open_if_exists(append_suffix(path_, "-shm"));
  if (!index) return true;
  const bool has_read_mark = prefers_read_mark && set_lock(*index, F_RDLCK, read_lock_1) &&
                             index->read_at(read_mark_1_offset, unused_read_mark.size()) != unused_read_mark;
  if (has_read_mark || set_lock(*index, F_RDLCK, read_lock_0)) index_ = std::move(index);
  return index_.has_value();
}

}  // namespace rowtide::sqlite

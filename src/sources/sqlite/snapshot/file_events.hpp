// The kernel's record of writes to a database and its WAL file, in order.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <filesystem>

#include "change/file.hpp"

namespace rowtide::sqlite {

/// An event is queued when its system call has taken effect, and before that call returns.
enum class FileEvent : std::uint8_t {
  database_written,
  wal_created,
  wal_written,
  wal_deleted,
  /// The queue overflowed, or the WAL file was renamed.
  unknown,
};

class FileEvents {
 public:
  explicit FileEvents(std::filesystem::path database);

  /// Starts to watch the file that now has the database's path.
  void add_watches();
  /// False if the user has no inotify instance or watch left, or may not list the directory.
  [[nodiscard]] bool is_available() const { return directory_watch_ >= 0 && database_watch_ >= 0; }
  /// Appends the queued events, and returns whether there were any. Never blocks.
  bool read(std::deque<FileEvent>& events) const;

  /// Returns when an event may be queued, or after wake(). Both are thread-safe.
  void wait(std::chrono::nanoseconds timeout) const;
  void wake() const;

 private:
  std::filesystem::path database_;
  std::string wal_name_;
  File inotify_;
  File wakeup_;
  int directory_watch_ = -1;
  int database_watch_ = -1;
};

}  // namespace rowtide::sqlite

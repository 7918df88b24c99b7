// Opens and examines a database's files without SQLite.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "change/file.hpp"

namespace rowtide::sqlite {

/// The kernel's clock for file timestamps ticks at least this often.
constexpr std::chrono::milliseconds timestamp_tick{12};

struct FileStatus {
  /// Differs between two files that had one name.
  std::string identity;
  /// Differs after any write, unless `is_recent`.
  std::string version;
  /// The last write was within `timestamp_tick`, so another may leave the timestamps as they are.
  bool is_recent = false;
  bool is_unlinked = false;
  std::uint64_t size = 0;
  unsigned owner = 0;

  /// Whether the file was certainly not written between this status and `later`.
  [[nodiscard]] bool is_unchanged_at(const FileStatus& later) const { return !is_recent && version == later.version; }
};

/// Throws unless `path` is a regular file.
FileStatus get_file_status(const std::filesystem::path& path);
FileStatus get_file_status(const File& file);

/// Opens the file read-only. Throws for any failure but a missing file.
std::optional<File> open_if_exists(const std::filesystem::path& path);
File open_existing(const std::filesystem::path& path);

/// `suffix` is "-wal", "-shm" or "-journal".
std::filesystem::path append_suffix(const std::filesystem::path& database, const char* suffix);

}  // namespace rowtide::sqlite

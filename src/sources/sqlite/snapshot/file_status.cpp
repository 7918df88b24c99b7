#include "sources/sqlite/snapshot/file_status.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>

#include "change/fail.hpp"

namespace rowtide::sqlite {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  const bool has_no_descriptor = errno == EMFILE || errno == ENFILE;
  const std::string reason = system_reason();
  fail(ErrorKind::transient, "cannot read the SQLite file {}: {}. {}", path.string(), reason,
       has_no_descriptor ? open_file_limit_advice : "Check the path, and this user's permissions");
}

std::chrono::nanoseconds to_duration(const statx_timestamp& time) {
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

FileStatus read_status(int directory, const std::filesystem::path& path, int flags) {
  struct statx status{};
  if (::statx(directory, path.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) fail_to_read(path);
  if (!S_ISREG(status.stx_mode))
    fail(ErrorKind::failed, "{} is not a file. Give the path of the SQLite database itself", path.string());
  const auto changed_at = to_duration(status.stx_ctime);
  // The birth time tells a new file from the deleted one whose inode it was given. Device numbers change on a reboot.
  return {
      .identity = fmt::format("{}.{}", status.stx_ino, to_duration(status.stx_btime).count()),
      .version = fmt::format("{}.{}.{}", status.stx_ino, status.stx_size, changed_at.count()),
      .is_recent = std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - changed_at) < timestamp_tick,
      .is_unlinked = status.stx_nlink == 0,
      .size = status.stx_size,
      .owner = status.stx_uid};
}

}  // namespace

FileStatus get_file_status(const std::filesystem::path& path) { return read_status(AT_FDCWD, path, 0); }

FileStatus get_file_status(const File& file) { return read_status(file.descriptor(), "", AT_EMPTY_PATH); }

std::optional<File> open_if_exists(const std::filesystem::path& path) {
  std::optional<File> file = File::try_open(path, O_RDONLY);
  if (!file && errno != ENOENT) fail_to_read(path);
  return file;
}

File open_existing(const std::filesystem::path& path) {
  std::optional<File> file = File::try_open(path, O_RDONLY);
  if (!file) fail_to_read(path);
  return std::move(*file);
}

std::filesystem::path append_suffix(const std::filesystem::path& database, const char* suffix) {
  return database.string() + suffix;
}

}  // namespace rowtide::sqlite

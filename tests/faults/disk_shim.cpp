// Preloaded into rowtide, this counts the calls that change files whose path starts with FAULT_PATH, and notes each
// in the file FAULT_JOURNAL. At call number FAULT_STEP it kills the process or, with FAULT_DISK_FULL, fills the disk.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

enum class Space { needed, not_needed };

std::atomic<int> steps = 0;

std::string setting(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

std::string path_of(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

/// Makes the system call, given how many of its `size` bytes to write. The one that is struck writes half of them.
long step(const char* name, const std::string& path, Space space, std::size_t size, const auto& call) {
  if (!path.starts_with(setting("FAULT_PATH"))) return call(size);
  const std::string note = std::string(name) + ' ' + path + '\n';
  const int journal = ::open(setting("FAULT_JOURNAL").c_str(), O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
  ::syscall(SYS_write, journal, note.data(), note.size());
  ::close(journal);

  const int past_the_fault = ++steps - std::stoi(setting("FAULT_STEP"));
  if (past_the_fault < 0) return call(size);
  const long written = past_the_fault == 0 && size > 1 ? call(size / 2) : 0;
  if (setting("FAULT_DISK_FULL").empty()) ::kill(::getpid(), SIGKILL);
  if (space == Space::not_needed) return call(size);
  errno = ENOSPC;
  return written != 0 ? written : -1;
}

int plain_step(const char* name, const std::string& path, Space space, long number, auto... arguments) {
  return static_cast<int>(step(name, path, space, 0UL, [&](std::size_t) { return ::syscall(number, arguments...); }));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" {

ssize_t write(int file, const void* bytes, size_t size) {
  return step("write", path_of(file), Space::needed, size,
              [&](std::size_t part) { return ::syscall(SYS_write, file, bytes, part); });
}

ssize_t pwrite64(int file, const void* bytes, size_t size, off64_t offset) {
  return step("write", path_of(file), Space::needed, size,
              [&](std::size_t part) { return ::syscall(SYS_pwrite64, file, bytes, part, offset); });
}

int fsync(int file) { return plain_step("sync", path_of(file), Space::needed, SYS_fsync, file); }

int fdatasync(int file) { return plain_step("sync", path_of(file), Space::needed, SYS_fdatasync, file); }

int ftruncate(int file, off_t size) noexcept {
  return plain_step("resize", path_of(file), Space::not_needed, SYS_ftruncate, file, size);
}

int ftruncate64(int file, off64_t size) noexcept { return ftruncate(file, size); }

int rename(const char* from, const char* to) noexcept {
  return plain_step("rename", to, Space::not_needed, SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char* path) noexcept {
  return plain_step("remove", path, Space::not_needed, SYS_unlinkat, AT_FDCWD, path, 0);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

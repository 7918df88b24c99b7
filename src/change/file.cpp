#include "change/file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/hash.hpp"

namespace rowtide {
namespace {

int open_private(const std::filesystem::path& path, int flags) {
  return ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

}  // namespace

std::string system_reason() { return std::generic_category().message(errno); }

File::File(std::filesystem::path path, int flags) : path_(std::move(path)), descriptor_(open_private(path_, flags)) {
  if (descriptor_ < 0) fail_to("open");
}

std::optional<File> File::try_open(const std::filesystem::path& path, int flags) {
  const int descriptor = open_private(path, flags);
  if (descriptor < 0) return std::nullopt;
  return File(descriptor, path);
}

// O_TMPFILE would be shorter, but some file systems lack it.
File File::nameless(const std::filesystem::path& folder) {
  const auto path = folder / ("spool-" + std::to_string(std::random_device{}()));
  File file(path, O_RDWR | O_CREAT | O_EXCL);
  std::filesystem::remove(path);
  return file;
}

File::File(File&& other) noexcept : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::string File::read_at(std::uint64_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(read_into(offset, bytes));
  return bytes;
}

std::size_t File::read_into(std::uint64_t offset, std::span<char> bytes) const {
  std::size_t total = 0;
  while (total < bytes.size()) {
    const ssize_t count = ::pread(descriptor_, &bytes[total], bytes.size() - total, static_cast<off_t>(offset + total));
    if (count < 0) fail_to("read");
    if (count == 0) break;
    total += static_cast<std::size_t>(count);
  }
  return total;
}

std::string File::read_up_to(std::size_t size) const {
  std::string bytes;
  for (std::array<char, BUFSIZ> buffer{}; bytes.size() < size;) {
    const ssize_t count = ::read(descriptor_, buffer.data(), std::min(buffer.size(), size - bytes.size()));
    if (count < 0) fail_to("read");
    if (count == 0) break;
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EAGAIN) {
      // Another process that shares the descriptor has made it non-blocking.
      pollfd output{.fd = descriptor_, .events = POLLOUT};
      ::poll(&output, 1, -1);
      continue;
    }
    if (count < 0) fail_to("write to");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void File::resize(std::uint64_t size) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_to("resize");
}

void File::sync() const {
  if (::fsync(descriptor_) != 0) fail_to("sync");
}

struct stat File::status() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_to("examine");
  return status;
}

void File::fail_to(std::string_view action) const {
  std::string advice;
  if (errno == ENOSPC || errno == EDQUOT) advice = ". Free some space there and run again";
  if (errno == EMFILE || errno == ENFILE) advice = fmt::format(". {}", open_file_limit_advice);
  fail(ErrorKind::failed, "cannot {} {}: {}{}", action, path_.string(), system_reason(), advice);
}

void write_checksummed_file(const std::filesystem::path& path, std::string_view bytes, SyncMode mode) {
  std::string content;
  put_int(content, stable_hash(bytes));
  content += bytes;
  const std::filesystem::path temporary_path = path.string() + ".new";
  const File file(temporary_path, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(content);
  if (mode == SyncMode::synchronous) file.sync();
  std::filesystem::rename(temporary_path, path);
  if (mode == SyncMode::synchronous) File(path.parent_path(), O_RDONLY).sync();
}

std::optional<std::string> read_checksummed_file(const std::filesystem::path& path) {
  const std::string content = File(path, O_RDONLY).read_up_to(SIZE_MAX);
  if (content.size() < sizeof(std::uint64_t)) return std::nullopt;
  ByteReader reader(content);
  const auto checksum = reader.take_int<std::uint64_t>();
  return checksum == stable_hash(reader.rest()) ? std::optional<std::string>{reader.rest()} : std::nullopt;
}

}  // namespace rowtide

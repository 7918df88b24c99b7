#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace rowtide {

/// An open file descriptor. Failures throw with the file's name and the system's reason.
class File {
 public:
  /// `flags` are those of open(2). A file that this creates is private to the user.
  File(std::filesystem::path path, int flags);
  /// Takes over an open descriptor.
  File(int descriptor, std::filesystem::path name) : path_(std::move(name)), descriptor_(descriptor) {}
  static std::optional<File> try_open(const std::filesystem::path& path, int flags);
  /// A new file in `folder` that is gone once it is closed.
  static File nameless(const std::filesystem::path& folder);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// Fewer bytes than asked for mean that the file ends there.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t size) const;
  /// Returns the number of bytes read, as read_at() would.
  [[nodiscard]] std::size_t read_into(std::uint64_t offset, std::span<char> bytes) const;
  /// Reads on from the present position, so it works on pipes too.
  [[nodiscard]] std::string read_up_to(std::size_t size) const;
  void write(std::string_view bytes) const;
  void resize(std::uint64_t size) const;
  /// Makes what was written survive a loss of power. For a folder, that is its names.
  void sync() const;
  [[nodiscard]] struct stat status() const;

 private:
  [[noreturn]] void fail_to(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
};

enum class SyncMode : std::uint8_t { synchronous, asynchronous };

/// Replaces the file atomically with a checksum and `bytes`.
void write_checksummed_file(const std::filesystem::path& path, std::string_view bytes, SyncMode mode);
/// The bytes that write_checksummed_file() was given, or nothing if the checksum does not match.
std::optional<std::string> read_checksummed_file(const std::filesystem::path& path);

/// The next step after EMFILE or ENFILE.
constexpr std::string_view open_file_limit_advice = "Raise the limit on open files (ulimit -n)";

/// What errno means.
std::string system_reason();

}  // namespace rowtide

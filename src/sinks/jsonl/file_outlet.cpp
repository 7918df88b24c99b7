#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <optional>

#include "change/fail.hpp"
#include "change/hash.hpp"
#include "observe/log.hpp"
#include "sinks/jsonl/line_buffer.hpp"
#include "sinks/jsonl/outlets.hpp"

namespace rowtide::jsonl {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t fingerprint_bytes = 4 * kibibyte;
constexpr std::uint64_t writes_between_write_backs = 32;

File open_locked(const fs::path& path) {
  // The events are for other programs, so the umask decides who may read them.
  File file(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE), path);
  if (file.descriptor() < 0) fail(ErrorKind::failed, "cannot open {}: {}", path.string(), system_reason());
  if (!S_ISREG(file.status().st_mode)) {
    fail(ErrorKind::usage, "{} is not a regular file. Give - as the target, and redirect stdout", path.string());
  }
  if (::flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    fail(ErrorKind::failed, "another rowtide is writing to {}. Stop that one, or choose another file", path.string());
  }
  File(path.parent_path(), O_RDONLY).sync();
  return file;
}

class FileOutlet final : public events::Outlet {
 public:
  explicit FileOutlet(const fs::path& path) : path_(fs::weakly_canonical(fs::absolute(path))), file_(-1, path_) {}

  [[nodiscard]] std::string identity() const override { return path_.string(); }
  [[nodiscard]] events::OutletTraits traits() const override { return {.rewinds = true}; }

  std::optional<std::string> open(const std::string& mark) override {
    // The old descriptor may hold the lock of the very same file.
    file_ = File(-1, path_);
    flushed_.reset();
    file_ = open_locked(path_);
    const std::uint64_t length = mark.empty() ? 0 : ByteReader(mark).take_int<std::uint64_t>();
    if (size() == 0) {
      if (length != 0) log::info("{} was rotated or removed; carrying on at the start of a new file", path_.string());
      return std::nullopt;
    }
    if (size() < length || mark != mark_at(length))
      return path_.string() +
             " has content that this pipeline has no record of writing. Move it away, choose another target";
    if (size() > length) file_.resize(length);
    return std::nullopt;
  }

  void start_over() override {
    if (size() != 0 && file_.read_at(size() - 1, 1) != "\n") file_.write("\n");
  }

  bool was_replaced() override {
    struct stat named{};
    return ::stat(path_.c_str(), &named) != 0 || named.st_ino != file_.status().st_ino || size() < flushed_;
  }

  void send(const events::Record& record) override {
    if (!lines_.add(record)) return;
    lines_.write_to(file_);
    // The disk then works beside the formatting, and leaves little for sync() to wait for.
    if (++writes_ % writes_between_write_backs == 0) ::sync_file_range(file_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  std::string flush() override {
    lines_.write_to(file_);
    const std::uint64_t length = size();
    flushed_ = length;
    return mark_at(length);
  }

  void sync() override { file_.sync(); }

  void retract() override {
    lines_.discard();
    if (flushed_ && size() > *flushed_) file_.resize(*flushed_);
  }

 private:
  [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(file_.status().st_size); }

  /// The length, and what tells this file from another: the bytes before that place, or the inode if there are none.
  [[nodiscard]] std::string mark_at(std::uint64_t length) const {
    const std::uint64_t tail = std::min(length, fingerprint_bytes);
    std::string mark;
    put_int(mark, length);
    put_int<std::uint64_t>(mark, length != 0 ? stable_hash(file_.read_at(length - tail, tail)) : file_.status().st_ino);
    return mark;
  }

  fs::path path_;
  File file_;
  LineBuffer lines_;
  std::uint64_t writes_ = 0;
  std::optional<std::uint64_t> flushed_;
};

}  // namespace

std::unique_ptr<events::Outlet> make_file_outlet(const fs::path& path) { return std::make_unique<FileOutlet>(path); }

}  // namespace rowtide::jsonl

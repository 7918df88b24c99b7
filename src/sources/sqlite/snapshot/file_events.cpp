#include "sources/sqlite/snapshot/file_events.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

namespace rowtide::sqlite {
namespace {

FileEvent to_wal_event(std::uint32_t mask) {
  if ((mask & IN_MODIFY) != 0) return FileEvent::wal_written;
  if ((mask & IN_CREATE) != 0) return FileEvent::wal_created;
  return (mask & IN_DELETE) != 0 ? FileEvent::wal_deleted : FileEvent::unknown;
}

}  // namespace

FileEvents::FileEvents(std::filesystem::path database)
    : database_(std::move(database)),
      wal_name_(database_.filename().string() + "-wal"),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "inotify"),
      wakeup_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd") {}

void FileEvents::add_watches() {
  // A WAL file may be deleted before a watch on it could be added.
  directory_watch_ = ::inotify_add_watch(inotify_.descriptor(), database_.parent_path().c_str(),
                                         IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_EXCL_UNLINK);
  // This also reports writes through another path, as with a bind mount of the file alone.
  database_watch_ = ::inotify_add_watch(inotify_.descriptor(), database_.c_str(), IN_MODIFY);
}

bool FileEvents::read(std::deque<FileEvent>& events) const {
  const std::size_t earlier_count = events.size();
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): this runs for each page read.
  std::array<char, BUFSIZ> buffer;
  for (ssize_t size = 0; (size = ::read(inotify_.descriptor(), buffer.data(), buffer.size())) > 0;) {
    for (std::string_view bytes(buffer.data(), static_cast<std::size_t>(size)); !bytes.empty();) {
      inotify_event event{};
      std::memcpy(&event, bytes.data(), sizeof(event));
      const std::string_view name = bytes.substr(sizeof(event), event.len);
      bytes.remove_prefix(sizeof(event) + event.len);
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        events.push_back(FileEvent::unknown);
      } else if (event.wd == database_watch_) {
        events.push_back(FileEvent::database_written);
      } else if (name.substr(0, name.find('\0')) == wal_name_) {
        events.push_back(to_wal_event(event.mask));
      }
    }
  }
  return events.size() != earlier_count;
}

void FileEvents::wait(std::chrono::nanoseconds timeout) const {
  std::array descriptors{pollfd{.fd = wakeup_.descriptor(), .events = POLLIN},
                         pollfd{.fd = inotify_.descriptor(), .events = POLLIN}};
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec duration{.tv_sec = seconds.count(), .tv_nsec = (timeout - seconds).count()};
  ::ppoll(descriptors.data(), descriptors.size(), &duration, nullptr);
  if (eventfd_t count = 0; descriptors.front().revents != 0) ::eventfd_read(wakeup_.descriptor(), &count);
}

void FileEvents::wake() const { ::eventfd_write(wakeup_.descriptor(), 1); }

}  // namespace rowtide::sqlite

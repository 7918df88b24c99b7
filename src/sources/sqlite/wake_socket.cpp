#include "sources/sqlite/wake_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <utility>

#include "observe/log.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::string_view request =
    "GET /events/stream HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n";
constexpr std::size_t line_bytes_kept = 40;

}  // namespace

bool WakeSocket::poll() {
  if (!socket_ && std::chrono::steady_clock::now() >= next_attempt_) connect();
  if (!socket_) return false;
  std::array<char, 65536> buffer{};
  const ssize_t count = ::recv(socket_->descriptor(), buffer.data(), buffer.size(), 0);
  if (count == 0 || (count < 0 && errno != EAGAIN)) drop(count == 0 ? "it was closed" : system_reason());

  bool woken = false;
  for (const char letter : std::string_view(buffer.data(), count > 0 ? static_cast<std::size_t>(count) : 0)) {
    if (letter != '\n') {
      if (line_.size() < line_bytes_kept) line_ += letter;
      continue;
    }
    const std::string line = std::exchange(line_, {});
    if (!std::exchange(answered_, true) && !line.contains(" 200")) {
      drop("it answered " + line.substr(0, line.find('\r')));
      break;
    }
    reported_ = false;
    woken = woken || line.starts_with("data:");
  }
  return woken;
}

void WakeSocket::connect() {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path_.copy(std::data(address.sun_path), sizeof(address.sun_path) - 1);
  socket_.emplace(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), path_);
  answered_ = false;
  line_.clear();
  // NOLINTNEXTLINE(*-reinterpret-cast): the socket interface takes every address as a sockaddr.
  if (::connect(socket_->descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      ::send(socket_->descriptor(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    drop(system_reason());
  }
}

void WakeSocket::drop(const std::string& reason) {
  socket_.reset();
  next_attempt_ = std::chrono::steady_clock::now() + std::chrono::seconds{1};
  if (!std::exchange(reported_, true)) {
    log::warning("the wake socket {} is not usable ({}); changes are still found at each interval", path_, reason);
  }
}

}  // namespace rowtide::sqlite

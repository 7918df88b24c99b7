#include "faults/proxy.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace rowtide::test {
namespace {

using namespace std::string_view_literals;

/// `attach` is bind or connect.
File socket_in(const std::filesystem::path& directory, decltype(&::connect) attach) {
  const std::string path = directory / ".s.PGSQL.5432";
  File socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), path);
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): the socket interface asks for it.
  if (attach(socket.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error(path + ": " + system_reason());
  }
  return socket;
}

/// A reply ends with the session's state, and has the tag of each command. A slot lasts without a commit.
bool reports_lasting_change(std::string_view reply) {
  const auto has = [&](std::string_view word) { return reply.contains(word); };
  constexpr std::array tags{"COMMIT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP", "TRUNCATE"};
  return has("REPLICATION_SLOT") || has("replication_slot") ||
         (reply.ends_with("Z\0\0\0\5I"sv) && std::ranges::any_of(tags, has));
}

void hang_up(const File& socket) { ::shutdown(socket.descriptor(), SHUT_RDWR); }

}  // namespace

Proxy::Proxy() : listener_(socket_in(directory_.path(), &::bind)) {
  ::listen(listener_.descriptor(), SOMAXCONN);
  acceptor_ = std::jthread([this] { accept_clients(); });
}

Proxy::~Proxy() {
  hang_up(listener_);
  acceptor_.join();
  heal();
  for (const Link& link : links_) {
    hang_up(link.client);
    hang_up(link.server);
  }
}

std::string Proxy::url(const Postgres& database) const {
  return fmt::format("postgresql://postgres@/{}?host={}&connect_timeout=3", database.name(),
                     directory_.path().string());
}

void Proxy::arm(Fault fault, int step) {
  const std::scoped_lock lock(mutex_);
  fault_ = fault;
  fault_step_ = step;
  steps_ = 0;
}

void Proxy::heal() {
  const std::scoped_lock lock(mutex_);
  fault_ = Fault::cut;
  fault_step_ = 0;
  for (Link& link : links_) link.is_struck = false;
  healed_.notify_all();
}

int Proxy::steps() const {
  const std::scoped_lock lock(mutex_);
  return steps_;
}

void Proxy::accept_clients() {
  for (int client = 0; (client = ::accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const std::scoped_lock lock(mutex_);
    Link& link = links_.emplace_back(File(client, "client"), socket_in(Server::shared().get_directory(), &::connect));
    forwarders_.emplace_back([this, &link] { forward(link, link.client, link.server); });
    forwarders_.emplace_back([this, &link] { forward(link, link.server, link.client); });
  }
}

void Proxy::forward(Link& link, const File& from, const File& to) {
  for (std::array<char, 65536> buffer{};;) {
    const ssize_t size = ::recv(from.descriptor(), buffer.data(), buffer.size(), 0);
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    if (!admits(link, &from == &link.server && reports_lasting_change(bytes)) || bytes.empty()) break;
    if (const bool asks = &from == &link.client; link.awaits_reply.exchange(asks) != asks && asks) ++round_trips_;
    if (::send(to.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != size) break;
  }
  hang_up(from);
  hang_up(to);
}

bool Proxy::admits(Link& link, bool is_step) {
  std::unique_lock lock(mutex_);
  if (is_step && ++steps_ == fault_step_) {
    if (fault_ == Fault::cut) return false;
    link.is_struck = true;
  }
  healed_.wait(lock, [&] { return !link.is_struck && (fault_ != Fault::server_hangs || steps_ < fault_step_); });
  return true;
}

}  // namespace rowtide::test

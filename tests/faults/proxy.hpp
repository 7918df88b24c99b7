#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "change/file.hpp"
#include "support/postgres.hpp"

namespace rowtide::test {

/// Stands between rowtide and the shared server, and counts the replies that report a lasting change.
class Proxy {
 public:
  enum class Fault {
    /// The reply is dropped and its connection closed.
    cut,
    /// Nothing more passes on that connection, not even its end.
    link_hangs,
    /// Nothing passes on any connection, old or new.
    server_hangs
  };

  Proxy();
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  [[nodiscard]] std::string url(const Postgres& database) const;
  /// Counts from zero again. The fault takes the place of reply number `step`.
  void arm(Fault fault, int step);
  /// Ends a hang, and lets all later replies pass.
  void heal();
  [[nodiscard]] int steps() const;
  /// How often a client has begun to send, since it connected or last had a reply.
  [[nodiscard]] int round_trips() const { return round_trips_; }

 private:
  struct Link {
    Link(File near, File far) : client(std::move(near)), server(std::move(far)) {}

    File client;
    File server;
    bool is_struck = false;
    std::atomic<bool> awaits_reply = false;
  };

  void accept_clients();
  void forward(Link& link, const File& from, const File& to);
  /// Waits out a hang, and says whether the bytes go on.
  bool admits(Link& link, bool is_step);

  TemporaryDirectory directory_;
  File listener_;
  mutable std::mutex mutex_;
  std::condition_variable healed_;
  Fault fault_ = Fault::cut;
  int fault_step_ = 0;
  int steps_ = 0;
  std::atomic<int> round_trips_ = 0;
  std::list<Link> links_;
  std::vector<std::jthread> forwarders_;
  std::jthread acceptor_;
};

}  // namespace rowtide::test

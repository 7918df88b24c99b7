// Real NATS servers on loopback, and a client that owes nothing to rowtide's code.
#pragma once

#include <nats/nats.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "events/lines.hpp"

namespace rowtide::test {

class Cluster {
 public:
  struct Stored {
    std::uint64_t sequence = 0;
    std::string subject;
    std::map<std::string, std::string> headers;
    std::string body;
  };

  static constexpr const char* stream = "CDC";

  /// `settings` go into each server's configuration file.
  explicit Cluster(std::size_t size = 1, const std::string& settings = "");

  [[nodiscard]] std::string host(std::size_t node = 0) const;
  [[nodiscard]] std::string url(std::size_t node = 0) const { return "nats://" + host(node) + '/' + stream; }
  void start(std::size_t node);
  void kill(std::size_t node) { servers_.at(node).reset(); }
  /// Of the stream, once it has one and every replica is current.
  std::size_t leader();

  /// `$JS.API.` goes in front of the subject. An empty object if there is no answer.
  Json api(const std::string& subject, const Json& request = Json::object());
  void publish(const std::string& subject, const std::string& body);
  /// The stream's messages whose subjects start with `prefix`.
  std::vector<Stored> read(const std::string& prefix);

 private:
  using Connection = std::unique_ptr<natsConnection, decltype(&natsConnection_Destroy)>;

  [[nodiscard]] Connection connect() const;
  Json request(const std::string& subject, const std::string& body);

  TemporaryDirectory directory_;
  std::vector<int> ports_;
  std::vector<std::unique_ptr<Process>> servers_;
};

}  // namespace rowtide::test

#include "observe/metrics_server.hpp"

#include <httplib.h>

#include <charconv>

#include "observe/log.hpp"
#include "rowtide/error.hpp"

namespace rowtide {

MetricsServer::MetricsServer(const std::string& address, const Metrics& metrics, const std::string& prefix,
                             const std::string& instance)
    : server_(std::make_unique<httplib::Server>()) {
  const auto colon = address.rfind(':');
  std::uint16_t port = 0;
  const std::string_view digits = std::string_view{address}.substr(colon + 1);
  if (colon == std::string::npos || std::from_chars(digits.begin(), digits.end(), port).ptr != digits.end() ||
      port == 0) {
    throw Error(ErrorKind::usage, "--metrics takes HOST:PORT, such as 127.0.0.1:9847");
  }
  std::string host = colon == 0 ? "0.0.0.0" : address.substr(0, colon);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });

  using httplib::Request;
  using httplib::Response;
  server_->Get("/metrics", [&metrics, prefix, instance](const Request&, Response& response) {
    response.set_content(metrics.exposition(prefix, instance), "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/healthz", [](const Request&, Response& response) { response.set_content("ok\n", "text/plain"); });
  server_->Get("/readyz", [&metrics](const Request&, Response& response) {
    const auto trouble = metrics.trouble();
    response.status = trouble ? 503 : 200;
    response.set_content(log::printable(trouble.value_or("ok")) + '\n', "text/plain");
  });
  // The library's default, SO_REUSEPORT, would let two processes share the port without a word.
  server_->set_socket_options([](socket_t socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  server_->set_payload_max_length(0);
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(1);
  if (!server_->bind_to_port(host, port)) {
    throw Error(ErrorKind::failed,
                fmt::format("cannot listen on {}: the port is in use, or the host is not this machine. "
                            "Give --metrics another address",
                            address));
  }
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  // Until it runs, stop() would do nothing.
  while (!server_->is_running()) std::this_thread::yield();
}

MetricsServer::~MetricsServer() { server_->stop(); }

}  // namespace rowtide

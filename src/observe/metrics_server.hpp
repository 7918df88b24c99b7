#pragma once

#include <memory>
#include <string>
#include <thread>

#include "observe/metrics.hpp"

namespace httplib {
class Server;
}

namespace rowtide {

/// Serves /metrics, /healthz and /readyz for as long as it lives.
class MetricsServer {
 public:
  /// `address` is HOST:PORT. Throws if it cannot be listened on.
  MetricsServer(const std::string& address, const Metrics& metrics, const std::string& prefix,
                const std::string& instance);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace rowtide

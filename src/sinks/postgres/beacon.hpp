// How other processes learn that a pipeline is running, and how far behind it is.
//
// It is said through advisory locks, whose keys anybody can read: they cost the target no write, and go with the
// session.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "pg/connection.hpp"

namespace rowtide::postgres {

struct Signal {
  /// How long ago it was given. The lag may have grown by as much.
  std::chrono::seconds age{};
  std::chrono::milliseconds lag{};
};

class Beacon {
 public:
  void signal(pg::Connection& connection, const std::string& pipeline, std::chrono::milliseconds lag);

 private:
  std::string release_;
};

/// Nothing until a running `sync` has caught up for the first time.
std::optional<Signal> read_beacon(pg::Connection& connection, const std::string& pipeline);

}  // namespace rowtide::postgres

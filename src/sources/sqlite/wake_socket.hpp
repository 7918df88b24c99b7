#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "change/file.hpp"

namespace rowtide::sqlite {

/// Listens to an application's server-sent events on a Unix socket, only to learn that something happened.
class WakeSocket {
 public:
  explicit WakeSocket(std::string path) : path_(std::move(path)) {}

  /// Whether an event has come since the last call. Never blocks; reconnects by itself.
  bool poll();

 private:
  void connect();
  void drop(const std::string& reason);

  std::string path_;
  std::optional<File> socket_;
  std::chrono::steady_clock::time_point next_attempt_;
  bool reported_ = false;
  bool answered_ = false;
  /// The start of the line being received.
  std::string line_;
};

}  // namespace rowtide::sqlite

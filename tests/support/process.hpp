// Temporary directories and child processes.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace rowtide::test {

using Words = std::vector<std::string>;

/// The checkout, and the directory that this build is in.
std::filesystem::path project_root();
std::filesystem::path get_build_directory();

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& content);

/// Whether `condition` comes to hold within a generous time.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition);

/// A TCP port on loopback. It is below those of outgoing connections, so it stays free while its server is down.
int free_port();

class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

struct Outcome {
  /// The exit status, or 128 plus the signal.
  int status = 0;
  std::string out;
  std::string log;
};

/// A running program, which is killed if it outlives this. Its state directory is `directory`/state.
class Process {
 public:
  Process(const Words& command, const std::filesystem::path& directory);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] std::string out() const { return read_file(output_ / "out"); }
  [[nodiscard]] std::string log() const { return read_file(output_ / "log"); }
  /// Waits for the log to contain `text`.
  [[nodiscard]] bool logs(const std::string& text) const;
  [[nodiscard]] bool running();
  Outcome wait();
  Outcome stop(int signal = SIGTERM);

 private:
  TemporaryDirectory output_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace rowtide::test

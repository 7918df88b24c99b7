#include "support/process.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace rowtide::test {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

fs::path project_root() { return ROWTIDE_ROOT; }
fs::path get_build_directory() { return ROWTIDE_BUILD; }

std::string read_file(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

void write_file(const fs::path& path, const std::string& content) { std::ofstream(path) << content; }

bool wait_until(const std::function<bool()>& condition) {
  for (const auto deadline = std::chrono::steady_clock::now() + 40s; !condition(); std::this_thread::sleep_for(20ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

int free_port() {
  for (std::random_device entropy;;) {
    const auto port = std::uniform_int_distribution<std::uint16_t>{10'000, 32'000}(entropy);
    const auto address = std::bit_cast<sockaddr>(sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}});
    const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
    const bool is_free = ::bind(listener, &address, sizeof address) == 0;
    ::close(listener);
    if (is_free) return port;
  }
}

TemporaryDirectory::TemporaryDirectory() {
  std::string name = fs::temp_directory_path() / "rowtide-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
  // A server runs as another user when the tests run as root.
  fs::permissions(path_, fs::perms::others_exec, fs::perm_options::add);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Process::Process(const Words& command, const fs::path& directory) {
  Words words{"env", "--chdir", directory, "XDG_STATE_HOME=" + (directory / "state").string()};
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (output_ / "out").c_str(), O_WRONLY | O_CREAT, S_IRWXU);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (output_ / "log").c_str(), O_WRONLY | O_CREAT, S_IRWXU);
  const int error = posix_spawnp(&id_, "env", &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::runtime_error("cannot start " + command.front());
}

Process::~Process() {
  if (running()) {
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }
  // The status does not tell of a sanitizer's report if the process was killed, or was expected to fail.
  const std::string text = log();
  if (text.contains("Sanitizer") || text.contains(": runtime error: ")) {
    ADD_FAILURE() << text;
  }
}

bool Process::logs(const std::string& text) const {
  return wait_until([&] { return log().contains(text); });
}

bool Process::running() {
  if (int status = 0; !status_ && ::waitpid(id_, &status, WNOHANG) == id_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

Outcome Process::wait() {
  for (const auto deadline = std::chrono::steady_clock::now() + 200s; running(); std::this_thread::sleep_for(2ms)) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the process does not end: " + log());
  }
  return {status_.value_or(-1), out(), log()};
}

Outcome Process::stop(int signal) {
  if (running()) ::kill(id_, signal);
  return wait();
}

}  // namespace rowtide::test

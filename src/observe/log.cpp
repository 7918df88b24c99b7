#include "observe/log.hpp"

#include <fmt/chrono.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <set>

#include "change/json_text.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"

namespace rowtide::log {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";
constexpr auto npos = std::string_view::npos;

struct Console {
  std::mutex mutex;
  std::string status;
  std::set<std::string> said;
  std::atomic<Level> threshold = Level::info;
  std::atomic<Format> format = Format::plain;
};

/// Never destroyed: a detached thread may log while the process exits.
Console& console() {
  static Console& instance = *new Console;
  return instance;
}

// A log that cannot be written must not stop the copying.
void emit(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

/// Messages are written without secrets, but one may quote an argument that the user put in the wrong place.
void hide_passwords(std::string& text) {
  for (auto scheme = text.find(":/"); scheme != npos; scheme = text.find(":/", scheme + 2)) {
    const auto colon = text.find(':', scheme + 2);
    const auto at = text.rfind('@', text.find(' ', scheme));
    if (at != npos && at > scheme + 2 && std::string_view{text}.substr(0, scheme).ends_with("nats")) {
      // A token stands where a user's name would.
      text.replace(scheme + 3, at - scheme - 3, "***");
    } else if (at != npos && colon < at) {
      text.replace(colon + 1, at - colon - 1, "***");
    }
  }
  constexpr std::string_view keyword = "password=";
  for (auto found = text.find(keyword); found != npos; found = text.find(keyword, found + 1)) {
    const auto start = found + keyword.size();
    const auto end = text[start] == '\'' ? text.find("' ", start + 1) : text.find_first_of("& ", start);
    text.replace(start, end - start, "***");
  }
}

std::string plain_line(Level level, std::string_view message) {
  constexpr std::array<std::string_view, 4> labels{"", "", "warning: ", "error: "};
  const std::string clock = level == Level::error ? "" : fmt::format("{:%T} ", fmt::localtime(std::time(nullptr)));
  return fmt::format("{}{}{}", clock, labels.at(static_cast<std::size_t>(level)), printable(message));
}

std::string json_line(Level level, std::string_view message) {
  constexpr std::array<std::string_view, 4> names{"debug", "info", "warning", "error"};
  std::string line = R"({"time":")";
  append_time(line, now());
  line += fmt::format(R"(Z","level":"{}","message":)", names.at(static_cast<std::size_t>(level)));
  append_json_string(line, printable(message));
  return line + '}';
}

}  // namespace

void set_verbose(bool verbose) { console().threshold = verbose ? Level::debug : Level::info; }

void set_format(Format format) { console().format = format; }

void once(Level level, const std::string& message, const std::string& topic) {
  std::unique_lock lock(console().mutex);
  if (!console().said.insert(topic.empty() ? message : topic).second) return;
  lock.unlock();
  write(level, message);
}

bool on_terminal() { return console().format == Format::plain && ::isatty(STDERR_FILENO) != 0; }

std::string printable(std::string_view text) {
  std::string shown;
  unsigned char previous = 0;
  for (const char letter : clean_text(text)) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool c1_control = previous == 0xc2 && byte >= 0x80 && byte < 0xa0;
    if (c1_control) shown.pop_back();
    shown += byte < ' ' || byte == 0x7f || c1_control ? fmt::format("\\x{:02x}", byte) : std::string(1, letter);
    previous = byte;
  }
  hide_passwords(shown);
  return shown;
}

std::string count(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(number), noun, number == 1 ? "" : "s");
}

void write(Level level, std::string_view message) {
  if (level < console().threshold) return;
  const std::string line = console().format == Format::json ? json_line(level, message) : plain_line(level, message);
  const std::scoped_lock lock(console().mutex);
  const std::string& status = console().status;
  emit(fmt::format("{}{}\n{}", status.empty() ? "" : erase_line, line, status));
}

void show_status(std::string_view text) {
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  const std::scoped_lock lock(console().mutex);
  // A line that wraps cannot be erased.
  console().status = printable(text).substr(0, size.ws_col > 0 ? size.ws_col - 1U : npos);
  emit(fmt::format("{}{}", erase_line, console().status));
}

}  // namespace rowtide::log

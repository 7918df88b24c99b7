// Lines for the operator, on stderr. Safe to call from any thread.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace rowtide::log {

enum class Level : std::uint8_t { debug, info, warning, error };

enum class Format : std::uint8_t { plain, json };

void set_verbose(bool verbose);
void set_format(Format format);
void write(Level level, std::string_view message);
/// Unless this process has written a message on the same topic before. By default, the topic is the whole message.
void once(Level level, const std::string& message, const std::string& topic = "");

/// Whether the log is plain text on a terminal, which can keep a status line below the log.
bool on_terminal();
/// Replaces that line; empty text removes it.
void show_status(std::string_view text);

/// `text` as one line of UTF-8, with no control character for a terminal to act on and no password.
std::string printable(std::string_view text);

/// "1 row", "12,345 rows"
std::string count(std::uint64_t number, std::string_view noun);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rowtide::log

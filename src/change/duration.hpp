// Durations as applications store them in SQLite.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace rowtide {

/// Reads .NET's `-1.02:03:04.5`, and SQLAlchemy's time since 1970. Rounds to the microsecond.
std::optional<std::chrono::microseconds> parse_duration(std::string_view text);

/// As PostgreSQL prints an interval of days and a time: `1 day 02:03:04.5`.
void append_interval(std::string& out, std::chrono::microseconds duration);

}  // namespace rowtide

#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "rowtide/value.hpp"

namespace rowtide {

struct ParsedTime {
  /// Text without a zone is taken as UTC.
  Instant instant;
  /// Midnight with no offset: a date loses nothing of it.
  bool is_date = false;
  bool has_zone = false;

  /// Text without a zone is in `zone`, or in UTC if that is null. As in PostgreSQL, a repeated local time is the later
  /// one, and a skipped one has the offset from before the transition.
  [[nodiscard]] Instant to_instant(const std::chrono::time_zone* zone) const;
  /// The local time in `zone`, which text without a zone is already.
  [[nodiscard]] Instant to_wall_clock(const std::chrono::time_zone* zone) const;
};

/// Reads ISO 8601 with `T` or a space, and Go's `String()` form. Rounds to the microsecond, but not past the year 9999.
std::optional<ParsedTime> parse_time(std::string_view text);
/// Reads `10:00` or `10:00:00.25`. Rounds to the microsecond, which may give 24 hours.
std::optional<std::chrono::microseconds> parse_clock(std::string_view text);
/// The same, but rounding never reaches midnight. Also reads a time on the placeholder dates 2000-01-01 (Rails) and
/// 1970-01-01.
std::optional<std::chrono::microseconds> parse_time_of_day(std::string_view text);

/// `2025-03-01`
void append_date(std::string& out, std::chrono::sys_days day);
/// `2025-03-01T10:00:00.25`, with no zone.
void append_time(std::string& out, Instant time);
/// `10:00:00.25`
void append_clock(std::string& out, std::chrono::microseconds since_midnight);

Instant now();

}  // namespace rowtide

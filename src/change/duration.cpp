#include "change/duration.hpp"

#include <fmt/core.h>

#include "change/text.hpp"
#include "change/time_text.hpp"

namespace rowtide {

std::optional<std::chrono::microseconds> parse_duration(std::string_view text) {
  constexpr std::uint32_t max_days = 10'675'199;
  if (const auto time = parse_time(text)) return time->instant.time_since_epoch();
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  std::optional<std::uint32_t> day_count = 0;
  if (const std::size_t point = text.find('.'); point < text.find(':')) {
    day_count = parse_number<std::uint32_t>(text.substr(0, point));
    text.remove_prefix(point + 1);
  }
  const auto clock = parse_clock(text);
  if (!day_count || *day_count > max_days || !clock) return std::nullopt;
  return (std::chrono::days{*day_count} + *clock) * (is_negative ? -1 : 1);
}

void append_interval(std::string& out, std::chrono::microseconds duration) {
  const auto days = std::chrono::duration_cast<std::chrono::days>(duration);
  const std::chrono::microseconds clock = duration - days;
  if (days.count() != 0) {
    out += fmt::format("{} day{}", days.count(), days.count() == 1 ? "" : "s");
    if (clock.count() == 0) return;
    out += ' ';
  }
  if (clock.count() < 0) out += '-';
  append_clock(out, std::chrono::abs(clock));
}

}  // namespace rowtide

// Dates and times as PostgreSQL counts and spells them, over its whole range.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

constexpr std::chrono::sys_days postgres_day_zero{std::chrono::year{2000} / 1 / 1};

/// A date, timestamp or timestamptz in its binary form.
struct PostgresTime {
  Type type = Type::date;
  /// Days for a date, otherwise microseconds, since the year 2000. The ends of its integer type are the infinities.
  std::int64_t count = 0;

  /// Reads `DateStyle = ISO`, in any zone.
  static std::optional<PostgresTime> parse(Type type, std::string_view text);

  /// As a UTC session prints it.
  void append_to(std::string& out) const;
  /// Outside the years 1 to 9999 it is text, in `scratch`.
  Value value(std::string& scratch) const;
};

}  // namespace rowtide

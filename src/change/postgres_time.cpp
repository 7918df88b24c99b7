#include "change/postgres_time.hpp"

#include <fmt/compile.h>

#include <iterator>

#include "change/time_text.hpp"

namespace rowtide {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t microseconds_per_day = chrono::microseconds{chrono::days{1}}.count();
// PostgreSQL's years go far past those of std::chrono, but the calendar repeats itself.
constexpr std::int64_t years_per_cycle = 400;
constexpr std::int64_t days_per_cycle = 146'097;

constexpr std::int64_t days_since_zero(chrono::sys_days day) { return (day - postgres_day_zero).count(); }

constexpr std::int64_t infinity(Type type) { return type == Type::date ? INT32_MAX : INT64_MAX; }
constexpr std::int64_t minus_infinity(Type type) { return -infinity(type) - 1; }

/// Consumes text from the front. After one mismatch, complete() stays false.
class TimeFields {
 public:
  explicit TimeFields(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool complete() const { return ok_ && rest_.empty(); }

  bool accept(char letter) {
    if (rest_.empty() || rest_.front() != letter) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int number(int fewest_digits, int most_digits) {
    int value = 0;
    int digits = 0;
    for (; digits < most_digits && !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; ++digits) {
      value = (value * 10) + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    ok_ = ok_ && digits >= fewest_digits;
    return value;
  }

  int two_digits_after(char mark, int highest) {
    const bool marked = accept(mark);
    const int value = number(2, 2);
    ok_ = ok_ && marked && value <= highest;
    return value;
  }

  /// The same for a field that is left out when it is zero.
  int sixtieths() { return rest_.starts_with(':') ? two_digits_after(':', 59) : 0; }

  chrono::microseconds clock() {
    chrono::microseconds time = chrono::hours{two_digits_after(' ', 23)};
    time += chrono::minutes{two_digits_after(':', 59)};
    time += chrono::seconds{two_digits_after(':', 59)};
    if (!accept('.')) return time;
    const std::size_t before = rest_.size();
    int fraction = number(1, 6);
    for (std::size_t digits = before - rest_.size(); digits < 6; ++digits) fraction *= 10;
    return time + chrono::microseconds{fraction};
  }

  chrono::seconds offset() {
    const bool west = rest_.starts_with('-');
    chrono::seconds size = chrono::hours{two_digits_after(west ? '-' : '+', 23)};
    size += chrono::minutes{sixtieths()};
    size += chrono::seconds{sixtieths()};
    return west ? -size : size;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace

std::optional<PostgresTime> PostgresTime::parse(Type type, std::string_view text) {
  if (text == "infinity") return PostgresTime{type, infinity(type)};
  if (text == "-infinity") return PostgresTime{type, minus_infinity(type)};
  const bool before_christ = text.ends_with(" BC");
  if (before_christ) text.remove_suffix(3);

  TimeFields fields(text);
  const int written_year = fields.number(4, 7);
  const int year = before_christ ? 1 - written_year : written_year;
  const int month = fields.two_digits_after('-', 12);
  const int day = fields.two_digits_after('-', 31);
  const auto date = chrono::year{static_cast<int>(year % years_per_cycle)} / month / day;
  chrono::microseconds clock{};
  if (type != Type::date) clock = fields.clock();
  if (type == Type::timestamptz) clock -= fields.offset();
  if (!fields.complete() || !date.ok()) return std::nullopt;

  const std::int64_t days = days_since_zero(date) + (year / years_per_cycle * days_per_cycle);
  const std::int64_t per_day = type == Type::date ? 1 : microseconds_per_day;
  // The clock and the offset add less than two days.
  if (std::abs(days) > (infinity(type) / per_day) - 2) return std::nullopt;
  return PostgresTime{type, (days * per_day) + clock.count()};
}

void PostgresTime::append_to(std::string& out) const {
  if (count == infinity(type) || count == minus_infinity(type)) {
    out += count < 0 ? "-infinity" : "infinity";
    return;
  }
  std::int64_t days = type == Type::date ? count : count / microseconds_per_day;
  std::int64_t clock = type == Type::date ? 0 : count % microseconds_per_day;
  if (clock < 0) {
    --days;
    clock += microseconds_per_day;
  }
  const chrono::year_month_day date{postgres_day_zero + chrono::days{days % days_per_cycle}};
  const std::int64_t year = int{date.year()} + (days / days_per_cycle * years_per_cycle);
  fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:04}-{:02}-{:02}"), year > 0 ? year : 1 - year,
                 unsigned{date.month()}, unsigned{date.day()});
  if (type != Type::date) {
    out += ' ';
    append_clock(out, chrono::microseconds{clock});
  }
  if (type == Type::timestamptz) out += "+00";
  if (year <= 0) out += " BC";
}

Value PostgresTime::value(std::string& scratch) const {
  constexpr std::int64_t first_day = days_since_zero(chrono::year{1} / 1 / 1);
  constexpr std::int64_t end_day = days_since_zero(chrono::year{10'000} / 1 / 1);
  const std::int64_t per_day = type == Type::date ? 1 : microseconds_per_day;
  if (count < first_day * per_day || count >= end_day * per_day) {
    scratch.clear();
    append_to(scratch);
    return Value::text(scratch);
  }
  if (type == Type::date) return Value::date(postgres_day_zero + chrono::days{count});
  const Instant instant = postgres_day_zero + chrono::microseconds{count};
  return type == Type::timestamp ? Value::timestamp(instant) : Value::timestamptz(instant);
}

}  // namespace rowtide

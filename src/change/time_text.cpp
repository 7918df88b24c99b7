#include "change/time_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

namespace rowtide {
namespace {

namespace chrono = std::chrono;

constexpr chrono::microseconds last_microsecond_of_day = chrono::days{1} - chrono::microseconds{1};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Consumes text from the front. After one mismatch, ok() stays false.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool at_digit() const { return !rest_.empty() && is_digit(rest_.front()); }

  bool accept(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void require(bool condition) { ok_ = ok_ && condition; }

  int number(int digits, int highest) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits, rest_.remove_prefix(1)) value = (value * 10) + (rest_.front() - '0');
    require(digits == 0 && value <= highest);
    return value;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

chrono::microseconds scan_fraction(Scanner& scanner) {
  scanner.require(scanner.at_digit());
  int tenths_of_microseconds = 0;
  for (int weight = 1'000'000; scanner.at_digit(); weight /= 10)
    tenths_of_microseconds += weight * scanner.number(1, 9);
  return chrono::microseconds{(tenths_of_microseconds + 5) / 10};
}

chrono::microseconds scan_clock(Scanner& scanner) {
  chrono::microseconds clock = chrono::hours{scanner.number(2, 23)};
  scanner.require(scanner.accept(':'));
  clock += chrono::minutes{scanner.number(2, 59)};
  if (scanner.accept(':')) {
    clock += chrono::seconds{scanner.number(2, 59)};
    if (scanner.accept('.')) clock += scan_fraction(scanner);
  }
  return clock;
}

/// Go follows the offset with the zone's name and a monotonic clock reading, neither of which adds anything.
bool is_go_suffix(std::string_view text) {
  if (const auto reading = text.find(" m="); reading != std::string_view::npos) {
    if (text.find_first_not_of("+-.0123456789", reading + 3) != std::string_view::npos) return false;
    text = text.substr(0, reading);
  }
  const auto in_name = [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; };
  return text.empty() ||
         (text.size() > 2 && text.size() <= 7 && text[0] == ' ' &&
          (in_name(text[1]) || text[1] == '+' || text[1] == '-') && std::ranges::all_of(text.substr(2), in_name));
}

chrono::minutes scan_zone(Scanner& scanner) {
  scanner.accept(' ');
  const bool east = scanner.accept('+');
  if (!east && !scanner.accept('-')) {
    const std::string_view name = scanner.rest();
    scanner.require(name.empty() || name == "Z" || name == "UTC" || name == "GMT");
    return {};
  }
  chrono::minutes offset = chrono::hours{scanner.number(2, 23)};
  if (scanner.accept(':') || scanner.at_digit()) offset += chrono::minutes{scanner.number(2, 59)};
  scanner.require(is_go_suffix(scanner.rest()));
  return east ? offset : -offset;
}

/// Fills `field` with the last digits of `number`. With fmt's padding, a time took a third of an event's encoding.
template <std::size_t width>
void put_digits(std::span<char, width> field, std::int64_t number) {
  auto rest = static_cast<std::uint32_t>(number);
  for (std::size_t at = width; at-- > 0; rest /= 10) field[at] = static_cast<char>('0' + (rest % 10));
}

}  // namespace

std::optional<ParsedTime> parse_time(std::string_view text) {
  Scanner scanner(text);
  const chrono::year year{scanner.number(4, 9999)};
  scanner.require(scanner.accept('-'));
  const chrono::month month{static_cast<unsigned>(scanner.number(2, 12))};
  scanner.require(scanner.accept('-'));
  const chrono::year_month_day day{year, month, chrono::day{static_cast<unsigned>(scanner.number(2, 31))}};
  if (!scanner.ok() || !day.ok() || year == chrono::year{0}) return std::nullopt;

  chrono::microseconds clock{};
  chrono::minutes offset{};
  bool has_zone = false;
  if (!scanner.rest().empty()) {
    if (scanner.accept('T') || scanner.accept(' ')) clock = scan_clock(scanner);
    has_zone = !scanner.rest().empty() && scanner.rest() != " ";
    offset = scan_zone(scanner);
  }
  if (!scanner.ok()) return std::nullopt;
  // .NET's DateTime.MaxValue ends in seven nines.
  if (day == chrono::year{9999} / 12 / 31) clock = std::min(clock, last_microsecond_of_day);
  return ParsedTime{.instant = chrono::sys_days{day} + clock - offset,
                    .is_date = clock.count() == 0 && offset.count() == 0,
                    .has_zone = has_zone};
}

Instant ParsedTime::to_instant(const chrono::time_zone* zone) const {
  if (zone == nullptr || has_zone) return instant;
  const chrono::local_info info =
      zone->get_info(chrono::local_seconds{chrono::floor<chrono::seconds>(instant).time_since_epoch()});
  return instant - (info.result == chrono::local_info::ambiguous ? info.second : info.first).offset;
}

Instant ParsedTime::to_wall_clock(const chrono::time_zone* zone) const {
  return zone != nullptr && has_zone ? instant + zone->get_info(instant).offset : instant;
}

std::optional<chrono::microseconds> parse_clock(std::string_view text) {
  Scanner scanner(text);
  const chrono::microseconds clock = scan_clock(scanner);
  return scanner.ok() && scanner.rest().empty() ? std::optional{clock} : std::nullopt;
}

std::optional<chrono::microseconds> parse_time_of_day(std::string_view text) {
  for (const std::string_view date : {"2000-01-01 ", "1970-01-01 "}) {
    if (text.starts_with(date)) text.remove_prefix(date.size());
  }
  return parse_clock(text).transform(
      [](chrono::microseconds clock) { return std::min(clock, last_microsecond_of_day); });
}

void append_date(std::string& out, chrono::sys_days day) {
  const chrono::year_month_day date{day};
  const int year = int{date.year()};
  auto text = std::to_array("0000-00-00");
  put_digits(std::span{text}.subspan<0, 4>(), year);
  put_digits(std::span{text}.subspan<5, 2>(), unsigned{date.month()});
  put_digits(std::span{text}.subspan<8, 2>(), unsigned{date.day()});
  const std::string_view digits{text.data(), text.size() - 1};
  if (year >= 0 && year <= 9999) {
    out += digits;
  } else {
    out += fmt::format("{:04}{}", year, digits.substr(4));
  }
}

void append_time(std::string& out, Instant time) {
  const auto day = chrono::floor<chrono::days>(time);
  append_date(out, day);
  out += 'T';
  append_clock(out, time - day);
}

void append_clock(std::string& out, chrono::microseconds since_midnight) {
  const chrono::hh_mm_ss clock{since_midnight};
  auto text = std::to_array("00:00:00.000000");
  put_digits(std::span{text}.subspan<0, 2>(), clock.hours().count());
  put_digits(std::span{text}.subspan<3, 2>(), clock.minutes().count());
  put_digits(std::span{text}.subspan<6, 2>(), clock.seconds().count());
  put_digits(std::span{text}.subspan<9, 6>(), clock.subseconds().count());
  const std::string_view digits{text.data(), text.size() - 1};
  const std::size_t last = digits.find_last_not_of('0');
  out += digits.substr(0, digits[last] == '.' ? last : last + 1);
}

Instant now() { return chrono::floor<chrono::microseconds>(chrono::system_clock::now()); }

}  // namespace rowtide

#include "change/postgres_text.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "change/converter.hpp"
#include "change/fail.hpp"
#include "change/postgres_time.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

constexpr std::uint8_t no_digit = 0xFF;
constexpr auto hex_digits = [] {
  std::array<std::uint8_t, 256> digits{};
  digits.fill(no_digit);
  for (std::uint8_t digit = 0; digit < 16; ++digit)
    digits[static_cast<std::uint8_t>("0123456789abcdef"[digit])] = digit;
  return digits;
}();

bool read_hex(std::string_view text, std::string& bytes) {
  if (!text.starts_with("\\x") || text.size() % 2 != 0) return false;
  bytes.resize((text.size() / 2) - 1);
  for (char& byte : bytes) {
    text.remove_prefix(2);
    const std::uint8_t high = hex_digits[static_cast<std::uint8_t>(text[0])];
    const std::uint8_t low = hex_digits[static_cast<std::uint8_t>(text[1])];
    if (high == no_digit || low == no_digit) return false;
    byte = static_cast<char>((high * 16) + low);
  }
  return true;
}

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) { return letter >= '0' && letter <= '9'; });
}

bool is_numeric(std::string_view text) {
  if (text == "NaN") return true;
  if (text.starts_with('-')) text.remove_prefix(1);
  const auto point = text.find('.');
  if (point == std::string_view::npos) return is_digits(text) || text == "Infinity";
  return is_digits(text.substr(0, point)) && is_digits(text.substr(point + 1));
}

}  // namespace

Value read_postgres_text(Type type, std::string_view text, std::string& scratch) {
  switch (type) {
    case Type::boolean:
      if (text == "t" || text == "f") return Value::boolean(text == "t");
      break;
    case Type::integer:
      if (const auto number = parse_number<std::int64_t>(text)) return Value::integer(*number);
      break;
    case Type::real:
      if (const auto number = parse_number<double>(text)) return Value::real(*number);
      break;
    case Type::numeric:
      if (is_numeric(text)) return Value::numeric(text);
      break;
    case Type::date:
    case Type::timestamp:
    case Type::timestamptz:
      if (const auto time = PostgresTime::parse(type, text)) return time->value(scratch);
      break;
    case Type::bytes:
      if (read_hex(text, scratch)) return Value::bytes(scratch);
      break;
    case Type::json: return Value::json(text);
    case Type::text:
    case Type::array:
    case Type::other: return Value::text(text);
  }
  constexpr std::size_t most_shown = 60;
  fail(ErrorKind::malformed, "\"{}\" is not PostgreSQL's text for a {}", clean_text(text.substr(0, most_shown)),
       postgres_type(type));
}

}  // namespace rowtide

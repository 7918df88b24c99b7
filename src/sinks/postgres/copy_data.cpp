#include "sinks/postgres/copy_data.hpp"

#include <array>

#include "change/bytes.hpp"
#include "change/decimal.hpp"
#include "change/postgres_time.hpp"
#include "change/text.hpp"

namespace rowtide::postgres {
namespace {

using namespace std::string_view_literals;

constexpr auto binary_header = "PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0"sv;
constexpr auto binary_trailer = "\xff\xff"sv;

/// The length and the number in one append: this runs for most values of a load.
template <std::integral Int>
void put_field(std::string& out, Int number) {
  std::array<char, sizeof(std::int32_t) + sizeof(Int)> field{0, 0, 0, sizeof(Int)};
  number = big_endian(number);
  std::memcpy(&field[sizeof(std::int32_t)], &number, sizeof(Int));
  out.append(field.data(), field.size());
}

void put_field(std::string& out, std::string_view bytes, std::string_view prefix = {}) {
  put_int(out, static_cast<std::int32_t>(prefix.size() + bytes.size()));
  if (!prefix.empty()) out += prefix;
  out += bytes;
}

void put_uuid(std::string& out, std::string_view text) {
  const auto digit = [](char letter) { return letter <= '9' ? letter - '0' : (letter | ' ') - 'a' + 10; };
  std::array<char, 16> bytes{};
  std::size_t at = 0;
  for (char& byte : bytes) {
    if (text.at(at) == '-') ++at;
    byte = static_cast<char>((digit(text.at(at)) * 16) + digit(text.at(at + 1)));
    at += 2;
  }
  put_field(out, {bytes.data(), bytes.size()});
}

/// Digits in base 10,000, aligned at the decimal point.
void put_numeric(std::string& out, std::string_view text) {
  constexpr std::uint16_t negative = 0x4000;
  constexpr std::uint16_t not_a_number = 0xc000;
  constexpr std::uint16_t plus_infinity = 0xd000;
  constexpr std::uint16_t minus_infinity = 0xf000;
  auto parsed = Decimal::parse(text);
  std::uint16_t sign = parsed && parsed->negative ? negative : 0;
  if (!parsed) sign = text == "Infinity" ? plus_infinity : minus_infinity;
  if (text == "NaN") sign = not_a_number;

  Decimal number = std::move(parsed).value_or(Decimal{});
  const int padding = ((number.exponent % 4) + 4) % 4;
  number.digits.append(static_cast<std::size_t>(padding), '0');
  number.digits.insert(0, (4 - (number.digits.size() % 4)) % 4, '0');
  const auto groups = static_cast<int>(number.digits.size() / 4);

  put_int<std::int32_t>(out, 8 + (2 * groups));
  put_int(out, static_cast<std::uint16_t>(groups));
  put_int(out, static_cast<std::int16_t>(groups == 0 ? 0 : groups - 1 + ((number.exponent - padding) / 4)));
  put_int(out, sign);
  put_int(out, static_cast<std::uint16_t>(number.scale));
  for (std::size_t at = 0; at < number.digits.size(); at += 4) {
    put_int(out, parse_number<std::int16_t>(std::string_view{number.digits}.substr(at, 4)).value_or(0));
  }
}

}  // namespace

std::optional<std::string> input_text(const Value& value) {
  if (value.is_null() || value.is_absent()) return std::nullopt;
  if (value.kind() != ValueKind::bytes) return to_text(value);
  std::string text = "\\x";
  append_hex(text, value.as_bytes());
  return text;
}

void CopyData::begin_row(std::size_t fields) {
  if (format_ == CopyFormat::binary) put_int(bytes_, static_cast<std::int16_t>(fields));
}

void CopyData::put(const Value& value, TypeId type) {
  if (format_ == CopyFormat::binary) return put_binary(value, type);
  put_text(value);
  bytes_ += '\t';
}

void CopyData::end_row() {
  if (format_ == CopyFormat::text) bytes_.back() = '\n';
}

void CopyData::send(pg::Connection& connection, const std::string& copy, std::size_t from, std::size_t to) const {
  const std::string_view rows = std::string_view{bytes_}.substr(from, to - from);
  if (format_ == CopyFormat::text) return connection.copy_in(copy + " FROM STDIN", {rows});
  connection.copy_in(copy + " FROM STDIN (FORMAT binary)", {binary_header, rows, binary_trailer});
}

void CopyData::put_binary(const Value& value, TypeId type) {
  if (value.is_null() || value.is_absent()) return put_int<std::int32_t>(bytes_, -1);
  switch (type) {
    case TypeId::boolean: return put_field(bytes_, static_cast<std::uint8_t>(value.as_boolean()));
    case TypeId::int2: return put_field(bytes_, static_cast<std::int16_t>(value.as_integer()));
    case TypeId::int4: return put_field(bytes_, static_cast<std::int32_t>(value.as_integer()));
    case TypeId::int8:
    case TypeId::float8: return put_field(bytes_, value.bits());
    case TypeId::float4: return put_field(bytes_, std::bit_cast<std::uint32_t>(static_cast<float>(value.as_real())));
    case TypeId::date:
      return put_field(bytes_, static_cast<std::int32_t>((value.as_date() - postgres_day_zero).count()));
    case TypeId::timestamp:
    case TypeId::timestamptz: return put_field(bytes_, (value.as_instant() - postgres_day_zero).count());
    case TypeId::numeric: return put_numeric(bytes_, value.as_bytes());
    case TypeId::uuid: return put_uuid(bytes_, value.as_bytes());
    case TypeId::jsonb: return put_field(bytes_, value.as_bytes(), "\1");
    default: return put_field(bytes_, value.as_bytes());
  }
}

void CopyData::put_text(const Value& value) {
  if (value.is_null() || value.is_absent()) {
    bytes_ += "\\N";
  } else if (value.kind() == ValueKind::bytes) {
    bytes_ += "\\\\x";
    append_hex(bytes_, value.as_bytes());
  } else if (!value.has_bytes()) {
    append_text(bytes_, value);
  } else {
    for (const char letter : value.as_bytes()) {
      switch (letter) {
        case '\\': bytes_ += "\\\\"; break;
        case '\n': bytes_ += "\\n"; break;
        case '\r': bytes_ += "\\r"; break;
        case '\t': bytes_ += "\\t"; break;
        default: bytes_ += letter;
      }
    }
  }
}

}  // namespace rowtide::postgres

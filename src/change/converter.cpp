#include "change/converter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "change/decimal.hpp"
#include "change/duration.hpp"
#include "change/json_text.hpp"
#include "change/sqlite_jsonb.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"

namespace rowtide {
namespace {

using Converted = std::optional<Value>;

constexpr std::size_t uuid_bytes = 16;
/// As in PostgreSQL.
constexpr int max_array_dimensions = 6;

/// The value's own bytes, or its text in `buffer`.
std::string_view format_value(const Value& value, std::string& buffer) {
  if (value.has_bytes()) return value.as_bytes();
  buffer.clear();
  append_text(buffer, value);
  return buffer;
}

/// As format_value(), but a whole real keeps its ".0", so that 5.0 and 5 stay two values.
std::string_view format_distinctly(const Value& value, std::string& buffer) {
  const std::string_view text = format_value(value, buffer);
  if (value.kind() != ValueKind::real || text.find_first_not_of("-0123456789") != std::string_view::npos) return text;
  return buffer += ".0";
}

Value convert_to_text(const Value& value, std::string& buffer) {
  if (!value.has_bytes()) return Value::text(format_distinctly(value, buffer));
  if (is_clean_text(value.as_bytes())) return Value::text(value.as_bytes());
  buffer.clear();
  append_clean_text(buffer, value.as_bytes());
  return Value::text(buffer);
}

Converted convert_to_boolean(const Value& value, std::string& buffer) {
  if (value.kind() == ValueKind::boolean) return value;
  if (value.kind() == ValueKind::integer && (value.bits() == 0 || value.bits() == 1))
    return Value::boolean(value.bits() == 1);
  return parse_boolean(format_value(value, buffer)).transform(Value::boolean);
}

Converted convert_to_integer(const Value& value, std::string& buffer) {
  if (value.kind() == ValueKind::integer || value.kind() == ValueKind::boolean) return Value::integer(value.bits());
  return parse_number<std::int64_t>(format_value(value, buffer)).transform(Value::integer);
}

Converted convert_to_real(const Value& value, std::string& buffer) {
  if (value.kind() == ValueKind::real) return value;
  const std::string_view text = format_value(value, buffer);
  const auto number = parse_number<double>(text);
  if (!number) return std::nullopt;
  const auto expected = Decimal::parse(text);
  const auto actual = Decimal::parse(to_text(Value::real(*number)));
  return expected && actual && expected->equals(*actual) ? Converted{Value::real(*number)} : std::nullopt;
}

/// The text of a blob in SQLite's binary JSON format.
std::optional<std::string> decode_blob(const Value& value) {
  return value.kind() == ValueKind::bytes ? decode_sqlite_jsonb(value.as_bytes()) : std::nullopt;
}

bool fits_float4(double number) {
  const auto narrowed = static_cast<float>(number);
  return std::isnan(number) || static_cast<double>(narrowed) == number ||
         parse_number<double>(fmt::format("{}", narrowed)) == number;
}

bool fits_numeric(std::string_view text, int precision, int scale) {
  const auto number = Decimal::parse(text);
  return !number || number->digits.empty() ||
         (-number->exponent <= scale &&
          static_cast<int>(number->digits.size()) + number->exponent <= precision - scale);
}

bool fits_length(std::string_view text, int max_characters) {
  const auto starts_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; };
  return std::ranges::count_if(text, starts_character) <= max_characters;
}

bool fits_fraction(std::int64_t microseconds, std::optional<int> digit_count) {
  return !digit_count || *digit_count >= 6 || microseconds % std::llround(std::pow(10, 6 - *digit_count)) == 0;
}

void append_array_element(std::string& out, const Value& value) {
  std::string text = value.kind() == ValueKind::bytes ? "\\x" : to_text(value);
  if (value.kind() == ValueKind::bytes) append_hex(text, value.as_bytes());
  out += '"';
  for (const char character : text) {
    if (character == '"' || character == '\\') out += '\\';
    out += character;
  }
  out += '"';
}

}  // namespace

Converter::Converter(const SqlType& type, const Relation& relation, const Column& source)
    : type_(type),
      time_zone_(relation.time_zone.empty() ? nullptr : std::chrono::locate_zone(relation.time_zone)),
      is_nullable_(!source.not_null),
      is_json_source_(source.type == Type::json),
      is_jsonb_source_(source.origin == ColumnOrigin::declared && source.sql_type == "jsonb") {}

// NOLINTNEXTLINE(misc-no-recursion): an element is never an array.
Converted Converter::convert(const Value& value) {
  if (value.is_null() || value.is_absent()) return value;
  if (value.kind() == ValueKind::text && value.as_bytes().empty() && is_nullable_) {
    const bool has_empty_value =
        type_.family == Type::text || type_.family == Type::bytes || type_.kind == SqlType::Kind::text_like;
    if (type_.is_array || !has_empty_value) return Value{};
  }
  if (type_.is_array) return convert_array(value);
  const Converted converted = convert_scalar(value);
  return converted && is_in_range(*converted) ? converted : std::nullopt;
}

bool Converter::is_in_range(const Value& value) const {
  constexpr std::size_t max_name_bytes = 63;
  if (value.is_null() || value.is_absent() || type_.is_array) return true;
  switch (type_.kind) {
    case SqlType::Kind::int2: return std::in_range<std::int16_t>(value.as_integer());
    case SqlType::Kind::int4: return std::in_range<std::int32_t>(value.as_integer());
    case SqlType::Kind::float4: return fits_float4(value.as_real());
    case SqlType::Kind::name: return value.as_bytes().size() <= max_name_bytes;
    default: break;
  }
  if (!type_.precision) return true;
  switch (type_.family) {
    case Type::numeric: return fits_numeric(value.as_bytes(), *type_.precision, type_.scale);
    case Type::text: return fits_length(value.as_bytes(), *type_.precision);
    case Type::timestamp:
    case Type::timestamptz: return value.has_bytes() || fits_fraction(value.bits(), type_.precision);
    default: return true;
  }
}

Converted Converter::convert_scalar(const Value& value) {
  switch (type_.family) {
    case Type::text:
      if (auto json = is_json_source_ ? decode_blob(value) : std::nullopt)
        return Value::text(buffer_ = std::move(*json));
      return convert_to_text(value, buffer_);
    case Type::bytes: return Value::bytes(format_distinctly(value, buffer_));
    case Type::boolean: return convert_to_boolean(value, buffer_);
    case Type::integer: return convert_to_integer(value, buffer_);
    case Type::real: return convert_to_real(value, buffer_);
    case Type::numeric: return convert_numeric(value);
    case Type::date:
    case Type::timestamp:
    case Type::timestamptz: return convert_timestamp(value);
    case Type::json: return convert_json(value);
    default: return convert_other(value);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): an element is never an array.
Converted Converter::convert_array(const Value& value) {
  const std::string text = decode_blob(value).value_or(std::string(convert_to_text(value, buffer_).as_bytes()));
  const JsonCheck check = check_json(text);
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  // Anything else may be PostgreSQL's own syntax for an array.
  if (check == JsonCheck::not_json || text[start] != '[') return Value::text(buffer_ = text);
  std::string array;
  if (check != JsonCheck::valid || !append_array(array, text, 1)) return std::nullopt;
  return Value::text(buffer_ = std::move(array));
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than max_array_dimensions.
bool Converter::append_array(std::string& out, std::string_view json, int dimension) {
  SqlType element_type = type_;
  element_type.is_array = false;
  Converter elements(element_type);
  elements.time_zone_ = time_zone_;
  elements.is_nullable_ = false;
  out += '{';
  for (const std::string_view element : split_json_array(json)) {
    if (out.back() != '{') out += ',';
    if (element == "null") {
      out += "NULL";
    } else if (element.starts_with('[') && type_.family != Type::json) {
      if (dimension == max_array_dimensions || !append_array(out, element, dimension + 1)) return false;
    } else {
      const bool is_string = element.starts_with('"') && type_.family != Type::json;
      const std::string text = is_string ? parse_json_string(element) : std::string(element);
      Converted converted = elements.convert(Value::text(text));
      if (const auto real = converted || is_string ? std::nullopt : parse_number<double>(text);
          real && text.contains('.'))
        converted = elements.convert(Value::real(*real));
      if (!converted) return false;
      append_array_element(out, *converted);
    }
  }
  out += '}';
  return true;
}

Converted Converter::convert_numeric(const Value& value) {
  if (value.kind() == ValueKind::numeric) return value;
  if (value.kind() == ValueKind::real && std::isinf(value.as_real()))
    return Value::numeric(value.as_real() > 0 ? "Infinity" : "-Infinity");
  const Value number = Value::numeric(format_value(value, buffer_));
  if (value.kind() == ValueKind::real && !is_in_range(number)) {
    // The later digits are the rounding error of binary arithmetic, as in 0.1 + 0.2.
    return Value::numeric(buffer_ = fmt::format("{:.{}g}", value.as_real(), std::numeric_limits<double>::digits10));
  }
  const bool is_number =
      value.kind() == ValueKind::integer || value.kind() == ValueKind::real || Decimal::parse(number.as_bytes());
  return is_number ? Converted{number} : std::nullopt;
}

Converted Converter::convert_timestamp(const Value& value) {
  const auto time = parse_time(format_value(value, buffer_));
  if (!time) return std::nullopt;
  if (type_.family == Type::timestamptz) return Value::timestamptz(time->to_instant(time_zone_));
  if (type_.family == Type::timestamp) return Value::timestamp(time->to_wall_clock(time_zone_));
  return time->is_date ? Converted{Value::date(std::chrono::floor<std::chrono::days>(time->instant))} : std::nullopt;
}

Converted Converter::convert_json(const Value& value) {
  if (value.kind() == ValueKind::json) return value;
  if (value.kind() == ValueKind::real && !std::isfinite(value.as_real())) return std::nullopt;
  // A few short blobs, such as `3456`, are valid in both formats.
  const bool is_text =
      !is_jsonb_source_ && value.kind() == ValueKind::bytes && check_json(value.as_bytes()) != JsonCheck::not_json;
  std::optional<std::string> decoded = is_text ? std::nullopt : decode_blob(value);
  if (!decoded && value.kind() == ValueKind::bytes && !is_clean_text(value.as_bytes())) return std::nullopt;
  const std::string_view text =
      decoded ? std::string_view{buffer_ = std::move(*decoded)} : convert_to_text(value, buffer_).as_bytes();
  const JsonCheck check = check_json(text);
  if (check == JsonCheck::unstorable && type_.kind != SqlType::Kind::json_text) return std::nullopt;
  if (check != JsonCheck::not_json) return Value::json(text);
  std::string quoted;
  append_json_string(quoted, text);
  return Value::json(buffer_ = std::move(quoted));
}

Converted Converter::convert_other(const Value& value) {
  if (type_.kind == SqlType::Kind::uuid && !is_uuid(value)) return std::nullopt;
  if (type_.kind == SqlType::Kind::uuid && value.as_bytes().size() == uuid_bytes) {
    buffer_.clear();
    append_hex(buffer_, value.as_bytes());
    for (const std::size_t index : {20U, 16U, 12U, 8U}) buffer_.insert(index, 1, '-');
    return Value::text(buffer_);
  }
  const Value text = convert_to_text(value, buffer_);
  const bool is_time = type_.kind == SqlType::Kind::time;
  if (!is_time && type_.kind != SqlType::Kind::interval) return text;
  const auto duration = is_time ? parse_time_of_day(text.as_bytes()) : parse_duration(text.as_bytes());
  if (!duration) {
    // The server would assume a unit for a number, and discard a time's date or zone.
    const bool is_lossy = text.as_bytes().find_first_not_of("+-.0123456789e \t") == std::string_view::npos ||
                          (is_time && text.as_bytes().find_first_of("+-") != std::string_view::npos);
    return is_lossy ? std::nullopt : Converted{text};
  }
  if (!fits_fraction(duration->count(), type_.precision)) return std::nullopt;
  buffer_.clear();
  append_interval(buffer_, *duration);
  return Value::text(buffer_);
}

std::optional<bool> parse_boolean(std::string_view text) {
  if (text.size() > std::string_view{"false"}.size()) return std::nullopt;
  const std::string word = lower_case(text);
  if (word == "1" || word == "t" || word == "true") return true;
  if (word == "0" || word == "f" || word == "false") return false;
  return std::nullopt;
}

bool is_uuid(const Value& value) {
  constexpr std::size_t group_digits = 4;
  if (!value.has_bytes()) return false;
  std::string_view text = value.as_bytes();
  if (value.kind() == ValueKind::bytes && text.size() == uuid_bytes) return true;
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  for (std::size_t digit_count = 0; digit_count < 2 * uuid_bytes; digit_count += group_digits) {
    if (digit_count != 0 && text.starts_with('-')) text.remove_prefix(1);
    if (text.size() < group_digits || !parse_number<std::uint16_t>(text.substr(0, group_digits), 16)) return false;
    text.remove_prefix(group_digits);
  }
  return text.empty();
}

}  // namespace rowtide

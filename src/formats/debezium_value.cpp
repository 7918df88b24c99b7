#include "formats/debezium_value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "change/decimal.hpp"
#include "change/postgres_time.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"
#include "formats/json_value.hpp"
#include "formats/row_json.hpp"

namespace rowtide::formats {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;
constexpr auto npos = std::string_view::npos;

constexpr std::string_view placeholder = "__debezium_unavailable_value";
constexpr std::int64_t timestamp_infinity = 9'223'372'036'825'200'000;
constexpr std::int64_t timestamp_minus_infinity = -9'223'372'036'832'400'000;

/// The type's name, with no schema, quotes, parentheses or brackets.
std::string bare_name(std::string type) {
  if (const auto open = type.find('('); open != npos) type.erase(open, type.find(')', open) - open + 1);
  std::erase_if(type, [](char letter) { return letter == '"' || letter == '[' || letter == ']'; });
  return type.substr(type.rfind('.') + 1);
}

const UserType* find_type(const Relation& relation, const std::string& type) {
  const auto found = std::ranges::find(relation.types, bare_name(type), &UserType::name);
  return found != relation.types.end() ? &*found : nullptr;
}

/// What lies below the column's domains.
std::string base_type(const Relation& relation, std::string type) {
  for (std::size_t depth = 0; depth < relation.types.size(); ++depth) {
    const UserType* own = find_type(relation, type);
    if (own != nullptr && own->kind == UserType::Kind::domain) type = own->parts.at(0);
  }
  return type;
}

std::optional<int> modifier_of(std::string_view type, bool is_numeric) {
  const auto close = type.find(')');
  if (close == npos) return std::nullopt;
  const auto before = type.find_last_of("(, ", close);
  if (is_numeric && type[before] == '(') return 0;
  return parse_number<int>(type.substr(before + 1, close - before - 1));
}

/// The number times ten to the `scale`, in big-endian two's complement with no needless byte.
std::string unscaled_bytes(const Decimal& number, int scale) {
  std::string digits = number.digits;
  const int zeros = number.exponent + scale;
  if (!digits.empty()) digits.append(static_cast<std::size_t>(zeros), '0');
  std::vector<std::uint8_t> bytes{0};
  for (const char digit : digits) {
    auto carry = static_cast<unsigned>(digit - '0');
    for (std::uint8_t& byte : bytes) {
      carry += byte * 10U;
      byte = static_cast<std::uint8_t>(carry);
      carry >>= 8U;
    }
    if (bytes.back() != 0) bytes.push_back(0);
  }
  const std::uint8_t sign = number.negative && !digits.empty() ? 0xFF : 0;
  if (sign != 0) {
    unsigned carry = 1;
    for (std::uint8_t& byte : bytes) {
      carry += 0xFFU - byte;
      byte = static_cast<std::uint8_t>(carry);
      carry >>= 8U;
    }
  }
  while (bytes.size() > 1 && bytes.back() == sign && (bytes[bytes.size() - 2] >> 7U) == (sign >> 7U)) bytes.pop_back();
  return {bytes.rbegin(), bytes.rend()};
}

bool append_decimal(std::string& out, std::string_view text, std::optional<int> scale) {
  const std::optional<Decimal> number = Decimal::parse(text);
  if (!number) {
    if (text == "NaN") append_string(out, "NAN");
    return text == "NaN";
  }
  if (scale && (number->digits.empty() || number->exponent + *scale >= 0)) {
    append_value(out, Value::bytes(unscaled_bytes(*number, *scale)));
    return true;
  }
  const int own_scale = std::max({number->scale, -number->exponent, 0});
  out += fmt::format(R"({{"scale":{},"value":)", own_scale);
  append_value(out, Value::bytes(unscaled_bytes(*number, own_scale)));
  out += '}';
  return true;
}

/// Whatever the locale, the digits of an amount count its smallest unit.
std::string smallest_units(std::string_view money) {
  std::string digits = money.find_first_of("-(") != npos ? "-" : "";
  std::ranges::copy_if(money, std::back_inserter(digits), [](char letter) { return letter >= '0' && letter <= '9'; });
  return digits;
}

/// `[+-]H[:MM[:SS[.fraction]]]`
std::optional<microseconds> read_clock(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  long double total = 0;
  long double unit = microseconds{1h}.count();
  for (const std::string_view field : split(text, ':')) {
    const auto number = parse_number<double>(field);
    if (!number) return std::nullopt;
    total += *number * unit;
    unit /= 60;
  }
  return microseconds{std::llround(negative ? -total : total)};
}

/// `1 year 2 mons -3 days +04:05:06`
std::optional<std::int64_t> read_interval(std::string_view text) {
  constexpr long double day = microseconds{24h}.count();
  static const std::map<char, long double> units{{'y', day * 365.25L}, {'m', day * 365.25L / 12}, {'d', day}};
  const std::vector<std::string_view> words = split(text, ' ');
  long double total = 0;
  for (std::size_t at = 0; at + 1 < words.size(); at += 2) {
    const auto count = parse_number<std::int64_t>(words[at].substr(words[at].starts_with('+') ? 1 : 0));
    if (!count || words[at + 1].empty() || !units.contains(words[at + 1].front())) return std::nullopt;
    total += static_cast<long double>(*count) * units.at(words[at + 1].front());
  }
  const auto clock = words.size() % 2 == 1 ? read_clock(words.back()) : 0us;
  if (!clock) return std::nullopt;
  return std::llround(std::clamp<long double>(total + static_cast<long double>(clock->count()), INT64_MIN, INT64_MAX));
}

bool append_time_with_zone(std::string& out, std::string_view text) {
  const auto zone = text.find_first_of("+-");
  const auto clock = read_clock(text.substr(0, zone));
  const auto offset = zone != npos ? read_clock(text.substr(zone)) : std::nullopt;
  if (!clock || !offset) return false;
  out += '"';
  append_clock(out, (*clock - *offset + 24h) % 24h);
  out += "Z\"";
  return true;
}

std::string little_endian_bits(std::string_view bits) {
  std::string bytes((bits.size() + 7) / 8, '\0');
  for (std::size_t place = 0; place < bits.size(); ++place) {
    if (bits[bits.size() - 1 - place] == '1') bytes[place / 8] = static_cast<char>(bytes[place / 8] | 1 << place % 8);
  }
  return bytes;
}

/// `"a"=>"1", "b"=>NULL` as JSON text.
std::string hstore_as_json(std::string_view text) {
  std::string json = "{";
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      std::string word;
      for (++at; at + 1 < text.size() && text[at] != '"'; ++at) word += text[text[at] == '\\' ? ++at : at];
      append_string(json, word);
    } else if (text[at] == '=' || text[at] == ',') {
      json += text[at] == '=' ? ':' : ',';
    } else if (text[at] == 'N') {
      json += "null";
    }
  }
  return json + '}';
}

/// Days or microseconds since 1970. The ends of the range stand for the infinities.
std::optional<std::int64_t> since_1970(const Value& value, Type type) {
  if (!value.has_bytes()) return value.kind() >= ValueKind::date ? std::optional{value.bits()} : std::nullopt;
  const bool is_date = type == Type::date;
  if (value.as_bytes() == "infinity") return is_date ? INT32_MAX : INT64_MAX;
  if (value.as_bytes() == "-infinity") return is_date ? INT32_MIN : INT64_MIN;
  const auto time = PostgresTime::parse(type, value.as_bytes());
  if (!time) return std::nullopt;
  const std::int64_t zero =
      is_date ? postgres_day_zero.time_since_epoch().count() : Instant{postgres_day_zero}.time_since_epoch().count();
  return std::min(time->count, INT64_MAX - zero) + zero;
}

}  // namespace

DebeziumValue::DebeziumValue(const Relation& relation, const Column& column)
    : family_(column.type == Type::array ? column.element : column.type), is_array_(column.type == Type::array) {
  static const std::map<Type, Form> by_family{{Type::json, Form::json},
                                              {Type::numeric, Form::decimal},
                                              {Type::date, Form::date},
                                              {Type::timestamp, Form::timestamp}};
  static const std::map<std::string, Form> by_name{{"money", Form::money},
                                                   {"time", Form::time},
                                                   {"time without time zone", Form::time},
                                                   {"timetz", Form::time_with_zone},
                                                   {"time with time zone", Form::time_with_zone},
                                                   {"bit", Form::bits},
                                                   {"bit varying", Form::bits},
                                                   {"hstore", Form::hstore}};
  const std::string type = base_type(relation, column.sql_type);
  const std::string name = bare_name(type);
  modifier_ = modifier_of(type, family_ == Type::numeric);
  if (family_ != Type::other) {
    form_ = by_family.contains(family_) ? by_family.at(family_) : Form::plain;
  } else if (by_name.contains(name)) {
    form_ = by_name.at(name) == Form::bits && modifier_ == 1 ? Form::bit : by_name.at(name);
  } else if (name.starts_with("interval")) {
    form_ = Form::interval;
  } else if (const UserType* own = find_type(relation, type);
             own == nullptr || own->kind == UserType::Kind::extension) {
    spatial_encoder_ = find_spatial_encoder(name);
    if (spatial_encoder_ != nullptr) form_ = Form::spatial;
  }
}

void DebeziumValue::append(std::string& out, const Value& value) const {
  if (value.is_absent()) {
    if (is_array_) out += '[';
    append_value(out, family_ == Type::bytes ? Value::bytes(placeholder) : Value::text(placeholder));
    if (is_array_) out += ']';
  } else if (is_array_ && value.has_bytes()) {
    append_array(out, value.as_bytes(), family_, [&](const Value& element) { append_scalar(out, element); });
  } else {
    append_scalar(out, value);
  }
}

void DebeziumValue::append_scalar(std::string& out, const Value& value) const {
  if (form_ == Form::plain || value.is_null() || !append_encoded(out, value)) append_value(out, value);
}

bool DebeziumValue::append_encoded(std::string& out, const Value& value) const {
  const std::string_view text = value.has_bytes() ? value.as_bytes() : "";
  std::optional<std::int64_t> number;
  switch (form_) {
    case Form::plain: return false;
    case Form::spatial: return spatial_encoder_(out, text);
    case Form::decimal: return append_decimal(out, text, modifier_);
    case Form::money: return append_decimal(out, smallest_units(text), 0);
    case Form::time_with_zone: return append_time_with_zone(out, text);
    case Form::json: append_string(out, to_text(value)); return true;
    case Form::hstore: append_string(out, hstore_as_json(text)); return true;
    case Form::bit: append_value(out, Value::boolean(text == "1")); return true;
    case Form::bits: append_value(out, Value::bytes(little_endian_bits(text))); return true;
    case Form::interval: number = read_interval(text); break;
    case Form::date: number = since_1970(value, Type::date); break;
    case Form::timestamp:
      number = since_1970(value, Type::timestamp);
      if (number) number = in_unit(*number);
      break;
    case Form::time:
      if (const auto clock = read_clock(text)) number = in_unit(clock->count());
  }
  if (number) append_value(out, Value::integer(*number));
  return number.has_value();
}

std::int64_t DebeziumValue::in_unit(std::int64_t microseconds) const {
  if (microseconds == INT64_MAX) return timestamp_infinity;
  if (microseconds == INT64_MIN) return timestamp_minus_infinity;
  return modifier_ && *modifier_ <= 3 ? microseconds / 1000 : microseconds;
}

}  // namespace rowtide::formats

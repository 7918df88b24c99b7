#include "pgoutput/binary.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <span>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/postgres_time.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"
#include "pgoutput/number_text.hpp"

namespace rowtide::pgoutput {
namespace {

void require(bool condition, std::string_view what) {
  if (!condition) fail(ErrorKind::malformed, "the bytes are not the binary form of {}", what);
}

template <std::integral Int>
Int whole(std::string_view bytes) {
  require(bytes.size() == sizeof(Int), "the column's type");
  return ByteReader(bytes).take_int<Int>();
}

bool read_boolean(std::string_view bytes) { return whole<std::uint8_t>(bytes) != 0; }
double read_float8(std::string_view bytes) { return std::bit_cast<double>(whole<std::uint64_t>(bytes)); }

std::int64_t read_integer(Layout layout, std::string_view bytes) {
  if (layout == Layout::int4 || layout == Layout::date) return whole<std::int32_t>(bytes);
  if (layout == Layout::int2) return whole<std::int16_t>(bytes);
  if (layout == Layout::oid) return whole<std::uint32_t>(bytes);
  return whole<std::int64_t>(bytes);
}

std::string_view read_jsonb(std::string_view bytes) {
  constexpr char version = 1;
  require(bytes.starts_with(version), "a jsonb");
  return bytes.substr(1);
}

void append_time_of_day(std::string& out, std::string_view bytes) {
  const std::chrono::microseconds clock{whole<std::int64_t>(bytes)};
  require(clock.count() >= 0 && clock <= std::chrono::days{1}, "a time");
  append_clock(out, clock);
}

void append_uuid(std::string& out, std::string_view bytes) {
  require(bytes.size() == 16, "a uuid");
  ByteReader in(bytes);
  for (const std::size_t size : {4U, 2U, 2U, 2U, 6U}) {
    append_hex(out, in.take(size));
    if (!in.done()) out += '-';
  }
}

void append_scalar(std::string& out, const BuiltInType& type, std::string_view bytes) {
  switch (type.layout) {
    case Layout::boolean: return out.push_back(read_boolean(bytes) ? 't' : 'f');
    case Layout::int2:
    case Layout::int4:
    case Layout::int8:
    case Layout::oid: return append_text(out, Value::integer(read_integer(type.layout, bytes)));
    case Layout::float4: return append_float(out, std::bit_cast<float>(whole<std::uint32_t>(bytes)));
    case Layout::float8: return append_float(out, read_float8(bytes));
    case Layout::numeric: return append_numeric(out, bytes);
    case Layout::date:
    case Layout::timestamp: return PostgresTime{type.family, read_integer(type.layout, bytes)}.append_to(out);
    case Layout::time: return append_time_of_day(out, bytes);
    case Layout::uuid: return append_uuid(out, bytes);
    case Layout::bytea: return append_hex(out.append("\\x"), bytes);
    case Layout::jsonb:
    case Layout::text: out += type.layout == Layout::jsonb ? read_jsonb(bytes) : bytes;
  }
}

bool needs_escape(char letter) { return letter == '"' || letter == '\\'; }

bool needs_quotes(std::string_view element) {
  const auto is_special = [](char at) {
    return needs_escape(at) || at == '{' || at == '}' || at == ',' || at == ' ' || (at >= '\t' && at <= '\r');
  };
  return element.empty() || std::ranges::any_of(element, is_special) ||
         (element.size() == 4 && lower_case(element) == "null");
}

/// Quotes the end of `out`. It works backwards, so that it needs no second buffer.
void quote_from(std::string& out, std::size_t start) {
  std::size_t from = out.size();
  const auto escapes = std::ranges::count_if(std::string_view(out).substr(start), needs_escape);
  out.append(static_cast<std::size_t>(escapes) + 2, '"');
  for (std::size_t to = out.size() - 1; from > start;) {
    const char letter = out[--from];
    out[--to] = letter;
    if (needs_escape(letter)) out[--to] = '\\';
  }
  out[start] = '"';
}

void append_element(std::string& out, const BuiltInType& type, ByteReader& in) {
  const auto size = in.take_int<std::uint32_t>();
  if (size == UINT32_MAX) {
    out += "NULL";
    return;
  }
  const std::size_t start = out.size();
  append_scalar(out, type, in.take(size));
  if (needs_quotes(std::string_view(out).substr(start))) quote_from(out, start);
}

struct Dimension {
  std::int64_t length = 0;
  std::int64_t lower_bound = 0;
  /// How many of its items have been printed.
  std::int64_t done = 0;
};

void append_bounds(std::string& out, std::span<const Dimension> dimensions) {
  if (std::ranges::all_of(dimensions, [](const Dimension& each) { return each.lower_bound == 1; })) return;
  for (const Dimension& each : dimensions) {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("[{}:{}]"), each.lower_bound,
                   each.lower_bound + each.length - 1);
  }
  out += '=';
}

/// Counts one element, and returns how many dimensions end with it.
std::size_t advance(std::span<Dimension> dimensions) {
  std::size_t ended = 0;
  for (; ended < dimensions.size(); ++ended) {
    Dimension& dimension = dimensions[dimensions.size() - 1 - ended];
    if (++dimension.done < dimension.length) break;
    dimension.done = 0;
  }
  return ended;
}

void append_elements(std::string& out, const BuiltInType& type, std::span<Dimension> dimensions, ByteReader& in) {
  // Fourteen bytes of a numeric can stand for 130,000 zeros. PostgreSQL itself prints no more than a gibibyte.
  const std::size_t longest_text = std::min((16 * mebibyte) + (64 * in.rest().size()), 1024 * mebibyte);
  for (std::size_t ended = dimensions.size();;) {
    append_element(out.append(ended, '{'), type, in);
    if (out.size() > longest_text) fail(ErrorKind::malformed, "an array's text passes {} bytes", longest_text);
    ended = advance(dimensions);
    out.append(ended, '}');
    if (ended == dimensions.size()) return;
    out += ',';
  }
}

}  // namespace

Value read_binary(const BuiltInType& type, std::string_view bytes, std::string& scratch) {
  switch (type.layout) {
    case Layout::boolean: return Value::boolean(read_boolean(bytes));
    case Layout::int2:
    case Layout::int4:
    case Layout::int8:
    case Layout::oid: return Value::integer(read_integer(type.layout, bytes));
    case Layout::float8: {
      // The text form has only one NaN.
      const double number = read_float8(bytes);
      return Value::real(std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : number);
    }
    case Layout::date:
    case Layout::timestamp: return PostgresTime{type.family, read_integer(type.layout, bytes)}.value(scratch);
    case Layout::bytea: return Value::bytes(bytes);
    case Layout::jsonb: return Value::json(read_jsonb(bytes));
    case Layout::text: return type.family == Type::json ? Value::json(bytes) : Value::text(bytes);
    case Layout::float4:
    case Layout::numeric:
    case Layout::time:
    case Layout::uuid: break;
  }
  scratch.clear();
  append_scalar(scratch, type, bytes);
  if (type.layout == Layout::float4) return widen_float4(scratch);
  return type.layout == Layout::numeric ? Value::numeric(scratch) : Value::text(scratch);
}

void append_array(std::string& out, const BuiltInType& element, std::string_view bytes) {
  std::array<Dimension, 6> most_dimensions{};
  ByteReader in(bytes);
  const auto count = in.take_int<std::uint32_t>();
  require(count <= most_dimensions.size(), "an array");
  // The flag for NULLs and the elements' type tell nothing new.
  in.take(sizeof(std::uint32_t) + sizeof(Oid));
  const auto dimensions = std::span(most_dimensions).first(count);
  for (Dimension& dimension : dimensions) {
    dimension = {in.take_int<std::int32_t>(), in.take_int<std::int32_t>()};
    require(dimension.length >= 0, "an array");
  }
  if (count == 0 || std::ranges::count(dimensions, 0, &Dimension::length) != 0) {
    out += "{}";
  } else {
    append_bounds(out, dimensions);
    append_elements(out, element, dimensions, in);
  }
  require(in.done(), "an array");
}

Value widen_float4(std::string_view digits) {
  const auto narrow = parse_number<float>(digits);
  const auto wide = parse_number<double>(digits);
  if (!narrow || !wide) fail(ErrorKind::malformed, "the text is not that of a real");
  return Value::real(static_cast<float>(*wide) == *narrow ? *wide : *narrow);
}

}  // namespace rowtide::pgoutput

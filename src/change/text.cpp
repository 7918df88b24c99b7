#include "change/text.hpp"

#include <fmt/compile.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <iterator>

#include "change/time_text.hpp"

namespace rowtide {

bool is_clean_text(std::string_view bytes) { return !bytes.contains('\0') && simdjson::validate_utf8(bytes); }

void append_clean_text(std::string& out, std::string_view bytes, std::string_view prefix) {
  while (!bytes.empty()) {
    const auto length = static_cast<std::size_t>(std::max(1, std::countl_one(static_cast<unsigned char>(bytes[0]))));
    const std::string_view letter = bytes.substr(0, length);
    if (is_clean_text(letter)) {
      out += letter;
      bytes.remove_prefix(letter.size());
    } else {
      out += prefix;
      append_hex(out, bytes.substr(0, 1));
      bytes.remove_prefix(1);
    }
  }
}

std::string clean_text(std::string_view bytes) {
  if (is_clean_text(bytes)) return std::string(bytes);
  std::string text;
  append_clean_text(text, bytes);
  return text;
}

void append_hex(std::string& out, std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  out.resize(out.size() + (2 * bytes.size()));
  auto place = out.end() - static_cast<std::ptrdiff_t>(2 * bytes.size());
  for (const char byte : bytes) {
    *place++ = digits[static_cast<unsigned char>(byte) >> 4U];
    *place++ = digits[static_cast<unsigned char>(byte) & 15U];
  }
}

void append_text(std::string& out, const Value& value) {
  switch (value.kind()) {
    case ValueKind::null:
    case ValueKind::absent: return;
    case ValueKind::boolean: out += value.as_boolean() ? "true" : "false"; return;
    case ValueKind::integer: {
      const fmt::format_int digits(value.as_integer());
      out.append(digits.data(), digits.size());
      return;
    }
    case ValueKind::real: fmt::format_to(std::back_inserter(out), FMT_COMPILE("{}"), value.as_real()); return;
    case ValueKind::date: append_date(out, value.as_date()); return;
    case ValueKind::timestamp: append_time(out, value.as_instant()); return;
    case ValueKind::timestamptz:
      append_time(out, value.as_instant());
      out += 'Z';
      return;
    default: out += value.as_bytes();
  }
}

std::string to_text(const Value& value) {
  std::string text;
  append_text(text, value);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

bool equals_ignoring_case(std::string_view one, std::string_view other) {
  return one.size() == other.size() && lower_case(one) == lower_case(other);
}

bool is_word(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || others.contains(letter);
  });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1)
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  return parts;
}

std::string quote_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace rowtide

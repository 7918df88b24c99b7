// Values as text.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rowtide/value.hpp"

namespace rowtide {

/// UTF-8 with no NUL: what PostgreSQL's text can hold.
bool is_clean_text(std::string_view bytes);
/// Writes each NUL, and each byte that is not UTF-8, as `prefix` and two hexadecimal digits.
void append_clean_text(std::string& out, std::string_view bytes, std::string_view prefix = "\\x");
std::string clean_text(std::string_view bytes);

void append_hex(std::string& out, std::string_view bytes);

/// Numbers get the shortest digits that read back exactly, times ISO 8601, and NULL nothing. Bytes are unchanged.
void append_text(std::string& out, const Value& value);
std::string to_text(const Value& value);

/// ASCII only, as in SQL.
std::string lower_case(std::string_view text);
bool equals_ignoring_case(std::string_view one, std::string_view other);

/// Whether `text` is not empty, and has only ASCII letters, digits and those of `others`.
bool is_word(std::string_view text, std::string_view others);

/// Always at least one part.
std::vector<std::string_view> split(std::string_view text, char separator);

/// An SQL identifier in double quotes, which SQLite and PostgreSQL read alike.
std::string quote_name(std::string_view name);

/// The whole of `text` as a number.
template <typename Number>
std::optional<Number> parse_number(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace rowtide

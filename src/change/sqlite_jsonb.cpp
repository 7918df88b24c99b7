#include "change/sqlite_jsonb.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "change/json_text.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

/// As in SQLite.
constexpr int max_jsonb_depth = 1000;

enum class ElementType : std::uint8_t {
  null,
  true_value,
  false_value,
  integer,
  json5_integer,
  real,
  json5_real,
  text,
  escaped_text,
  json5_text,
  raw_text,
  array,
  object,
};

struct Element {
  ElementType type;
  std::string_view payload;
};

/// Removes the element from the front of `bytes`.
std::optional<Element> read_element(std::string_view& bytes) {
  constexpr unsigned first_size_code = 12;
  if (bytes.empty()) return std::nullopt;
  const unsigned header = static_cast<unsigned char>(bytes.front());
  std::uint64_t size = header >> 4U;
  const std::size_t size_bytes = size < first_size_code ? 0 : std::size_t{1} << (size - first_size_code);
  if (bytes.size() <= size_bytes || (header & 15U) > std::to_underlying(ElementType::object)) return std::nullopt;
  if (size_bytes != 0) size = 0;
  for (const char byte : bytes.substr(1, size_bytes)) size = size << 8U | static_cast<unsigned char>(byte);
  bytes.remove_prefix(1 + size_bytes);
  if (size > bytes.size()) return std::nullopt;
  const Element element{static_cast<ElementType>(header & 15U), bytes.substr(0, size)};
  bytes.remove_prefix(size);
  return element;
}

void move_sign(std::string& out, std::string_view& number) {
  if (number.starts_with('-')) out += '-';
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
}

bool append_hexadecimal_integer(std::string& out, std::string_view text) {
  move_sign(out, text);
  if (!text.starts_with("0x") && !text.starts_with("0X")) return false;
  const auto number = parse_number<std::uint64_t>(text.substr(2), 16);
  if (number) out += std::to_string(*number);
  return number.has_value();
}

/// JSON5 allows a point with no digit before or after it.
bool append_number(std::string& out, std::string_view text) {
  if (text.empty() || text.find_first_not_of("+-.0123456789eE") != std::string_view::npos) return false;
  move_sign(out, text);
  if (text.starts_with('.')) out += '0';
  for (std::size_t index = 0; index < text.size(); ++index) {
    out += text[index];
    if (text[index] == '.' && text.find_first_of("0123456789", index) != index + 1) out += '0';
  }
  return true;
}

/// Rewrites the escapes that only JSON5 has, and escapes the characters that only it allows.
void append_json5_text(std::string& out, std::string_view text) {
  constexpr auto replacements = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\\'", "'"},
      {"\\v", "\\u000b"},
      {"\\0", "\\u0000"},
      {"\\x", "\\u00"},
      {"\\\r\n", ""},
      {"\\\r", ""},
      {"\\\n", ""},
      {"\\\u2028", ""},
      {"\\\u2029", ""},
      {"\\\\", "\\\\"},
      {"\\\"", "\\\""},
      {"\"", "\\\""},
  });
  while (!text.empty()) {
    const auto* const replacement =
        std::ranges::find_if(replacements, [&](const auto& pair) { return text.starts_with(pair.first); });
    if (replacement != replacements.end()) {
      out += replacement->second;
    } else if (static_cast<unsigned char>(text.front()) < ' ') {
      append_hex(out += "\\u00", text.substr(0, 1));
    } else {
      out += text.front();
    }
    text.remove_prefix(replacement != replacements.end() ? replacement->first.size() : 1);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than max_jsonb_depth.
bool append_element(std::string& out, Element element, int depth) {
  using enum ElementType;
  switch (element.type) {
    case null: out += "null"; return element.payload.empty();
    case true_value: out += "true"; return element.payload.empty();
    case false_value: out += "false"; return element.payload.empty();
    case json5_integer: return append_hexadecimal_integer(out, element.payload);
    case integer:
    case real:
    case json5_real: return append_number(out, element.payload);
    case text:
    case raw_text: append_json_string(out, element.payload); return true;
    case escaped_text:
    case json5_text:
      append_json5_text(out += '"', element.payload);
      out += '"';
      return true;
    case array:
    case object: break;
  }
  out += element.type == array ? '[' : '{';
  for (std::size_t index = 0; !element.payload.empty(); ++index) {
    if (index != 0) out += element.type == object && index % 2 == 1 ? ':' : ',';
    const std::optional<Element> child = read_element(element.payload);
    if (!child || depth == max_jsonb_depth || !append_element(out, *child, depth + 1)) return false;
  }
  out += element.type == array ? ']' : '}';
  return true;
}

}  // namespace

std::optional<std::string> decode_sqlite_jsonb(std::string_view blob) {
  const std::optional<Element> root = read_element(blob);
  std::string json;
  if (!root || !blob.empty() || !append_element(json, *root, 0) || check_json(json) == JsonCheck::not_json)
    return std::nullopt;
  return json;
}

}  // namespace rowtide

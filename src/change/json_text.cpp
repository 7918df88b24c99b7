#include "change/json_text.hpp"

#include <simdjson.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "change/text.hpp"

namespace rowtide {
namespace {

/// Calls `visit` with the index of each character that is outside a string, or is its opening quote.
void for_each_unquoted(std::string_view text, const auto& visit) {
  bool is_quoted = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (!is_quoted) visit(index);
    if (text[index] == '"') is_quoted = !is_quoted;
    if (text[index] == '\\') ++index;
  }
}

bool parses(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  const simdjson::error_code error = parser.parse(text.data(), text.size()).error();
  if (error != simdjson::NUMBER_ERROR) return error == simdjson::SUCCESS;
  // simdjson rejects a number that no double or 64-bit integer holds, which JSON and jsonb allow. Two digits of each
  // run keep its syntax.
  std::string shortened(text);
  int digit_count = 0;
  for_each_unquoted(text, [&](std::size_t index) {
    digit_count = text[index] >= '0' && text[index] <= '9' ? digit_count + 1 : 0;
    if (digit_count > 2) shortened[index] = '\0';
  });
  std::erase(shortened, '\0');
  return !text.contains('\0') && parser.parse(shortened).error() == simdjson::SUCCESS;
}

/// Calls `visit` with the offset of the four digits of each `\u` escape.
void for_each_unicode_escape(std::string_view text, const auto& visit) {
  for (auto at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    if (at + 6 <= text.size() && text[at + 1] == 'u') visit(at + 2);
  }
}

bool needs_escape(char letter) { return static_cast<unsigned char>(letter) < ' ' || letter == '"' || letter == '\\'; }

}  // namespace

JsonCheck check_json(std::string_view text) {
  if (parses(text)) {
    bool has_nul = false;
    for_each_unicode_escape(text, [&](std::size_t at) { has_nul = has_nul || text.substr(at, 4) == "0000"; });
    return has_nul ? JsonCheck::unstorable : JsonCheck::valid;
  }
  std::string without_surrogates(text);
  for_each_unicode_escape(text, [&](std::size_t at) {
    if (text[at] == 'd' || text[at] == 'D') without_surrogates[at] = '1';
  });
  return without_surrogates != text && parses(without_surrogates) ? JsonCheck::unstorable : JsonCheck::not_json;
}

std::vector<std::string_view> split_json_array(std::string_view json) {
  std::vector<std::string_view> elements;
  std::size_t start = 0;
  int depth = 0;
  for_each_unquoted(json, [&](std::size_t index) {
    const char character = json[index];
    if (depth == 1 && (character == ',' || character == ']')) {
      constexpr std::string_view white_space = " \t\r\n";
      start = json.find_first_not_of(white_space, start);
      if (start != index)
        elements.push_back(json.substr(start, json.find_last_not_of(white_space, index - 1) + 1 - start));
    }
    if (character == '[' || character == '{') ++depth;
    if (depth == 1 && (character == ',' || character == '[')) start = index + 1;
    if (character == ']' || character == '}') --depth;
  });
  return elements;
}

std::string parse_json_string(std::string_view json) { return nlohmann::json::parse(json); }

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (;;) {
    const auto plain = static_cast<std::size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    switch (text[plain]) {
      case '"': out += "\\\""; break;
      case '\\': out += "\\\\"; break;
      case '\n': out += "\\n"; break;
      case '\t': out += "\\t"; break;
      default: out += "\\u00"; append_hex(out, text.substr(plain, 1));
    }
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

}  // namespace rowtide

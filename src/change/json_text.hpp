#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rowtide {

enum class JsonCheck : std::uint8_t {
  valid,
  not_json,
  /// JSON with an escape that jsonb cannot hold: `\u0000`, or half of a surrogate pair.
  unstorable,
};

JsonCheck check_json(std::string_view text);

/// The text of each element of a valid JSON array. A parser would round its numbers.
std::vector<std::string_view> split_json_array(std::string_view json);
/// The content of a valid JSON string.
std::string parse_json_string(std::string_view json);

/// `text`, which is UTF-8, in quotes.
void append_json_string(std::string& out, std::string_view text);

}  // namespace rowtide

#pragma once

#include <array>
#include <string>

#include "change/text.hpp"
#include "rowtide/value.hpp"

namespace rowtide::test {

/// A value with its kind: `integer:7`.
inline std::string shown(const Value& value) {
  constexpr std::array kinds{"null",      "absent",      "boolean", "integer", "real",  "date",
                             "timestamp", "timestamptz", "numeric", "text",    "bytes", "json"};
  const std::string kind = kinds.at(static_cast<std::size_t>(value.kind()));
  return value.is_null() || value.is_absent() ? kind : kind + ":" + to_text(value);
}

inline std::string shown(Row row) {
  std::string text;
  for (const Value& value : row) text += (text.empty() ? "" : " ") + shown(value);
  return text;
}

}  // namespace rowtide::test

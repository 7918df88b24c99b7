// Values as JSON.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide::formats {

/// Any bytes, in quotes, cleaned as by append_clean_text().
void append_string(std::string& out, std::string_view bytes);

/// A value by its own kind. The result has no line break.
void append_value(std::string& out, const Value& value);

/// PostgreSQL's text for an array, as nested JSON arrays.
void append_array(std::string& out, std::string_view text, Type element,
                  const std::function<void(const Value&)>& append_element);

}  // namespace rowtide::formats

// Binary forms. Each function throws an Error of the kind `malformed` if the bytes are no value of the type.
#pragma once

#include <string>
#include <string_view>

#include "pgoutput/built_in.hpp"
#include "rowtide/value.hpp"

namespace rowtide::pgoutput {

/// The result points into `bytes`, or into `scratch`, which it overwrites.
Value read_binary(const BuiltInType& type, std::string_view bytes, std::string& scratch);

/// Appends the text that a UTC session prints for an array of `element`.
void append_array(std::string& out, const BuiltInType& element, std::string_view bytes);

/// The double nearest to the digits of a `real`, if that converts back to the same float.
Value widen_float4(std::string_view digits);

}  // namespace rowtide::pgoutput

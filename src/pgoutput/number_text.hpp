// Numbers exactly as PostgreSQL prints them.
#pragma once

#include <string>
#include <string_view>

namespace rowtide::pgoutput {

void append_float(std::string& out, float number);
void append_float(std::string& out, double number);

/// `bytes` is the binary form of a `numeric`. Throws an Error of the kind `malformed`.
void append_numeric(std::string& out, std::string_view bytes);

}  // namespace rowtide::pgoutput

// From PostgreSQL's text for a value to the Value of its family.
#pragma once

#include <string>
#include <string_view>

#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

/// The result points into `text`, or into `scratch`, which it overwrites. Throws an Error of the kind `malformed`.
Value read_postgres_text(Type type, std::string_view text, std::string& scratch);

}  // namespace rowtide

// The reasons that the quarantine stores. Each has the form `cause: values. Fix`, so that the values can be removed.
#pragma once

#include <string>
#include <string_view>

#include "rowtide/value.hpp"
#include "sinks/postgres/target_table.hpp"

namespace rowtide::postgres {

/// The characters of a value that a reason shows.
constexpr int max_reason_value_length = 80;

/// For a value that does not convert to the column's type.
std::string describe_conversion_failure(const TargetColumn& column, const Value& value);

/// What the user can do about a row that the server has rejected with `sqlstate`.
std::string_view get_rejection_advice(std::string_view sqlstate);
/// `message`, which is the server's, followed by that advice.
std::string describe_rejection(std::string_view message, std::string_view sqlstate);

}  // namespace rowtide::postgres

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "catalog/finding.hpp"
#include "cli/commands.hpp"

namespace rowtide::cli {

std::string json_string(std::string_view text);
/// Null for empty text.
std::string json_or_null(std::string_view text);
std::string json_time(std::optional<Instant> time);

/// Prints the findings, errors first, and returns the status that they call for.
Exit report(const Findings& found, bool json);

}  // namespace rowtide::cli

// A pipeline's status, as a table or as JSON.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/status.hpp"
#include "sources/postgres/slot.hpp"

namespace rowtide::cli {

struct Status {
  std::string source;
  std::optional<pgsource::Slot> slot;
  TargetStatus target;
  /// One for each of the target's tables.
  std::vector<std::string_view> classes;
};

std::string as_text(const Status& status);
/// One line.
std::string as_json(const Status& status);

}  // namespace rowtide::cli

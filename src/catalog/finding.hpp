#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rowtide {

enum class Severity : std::uint8_t {
  /// Replication would be wrong, or cannot run.
  error,
  /// Something moved, but it is safe.
  warning,
  /// Something could be quicker or better typed.
  note,
};

struct Finding {
  Severity severity = Severity::error;
  /// Either may be empty.
  std::string table;
  std::string column;
  std::string problem;
  std::string advice;

  [[nodiscard]] std::string place() const { return table + (table.empty() || column.empty() ? "" : ".") + column; }
  [[nodiscard]] std::string text() const { return place() + (place().empty() ? "" : ": ") + problem + ". " + advice; }
};

using Findings = std::vector<Finding>;

}  // namespace rowtide

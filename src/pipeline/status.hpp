// What a process that does not run a pipeline can learn of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/sink.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

enum class TablePhase : std::uint8_t { waiting, loading, current, doubted };

struct RowCount {
  std::uint64_t rows = 0;
  bool is_estimate = false;
};

/// Whatever is optional may be unknown.
struct TableStatus {
  std::string name;
  TablePhase phase = TablePhase::waiting;
  std::optional<RowCount> count;
  std::optional<Instant> last_change;
  std::uint64_t quarantined = 0;
};

struct TargetStatus {
  std::string identity;
  bool running = false;
  /// As in Standing. Only a running pipeline measures it.
  std::optional<std::chrono::milliseconds> lag;
  Position position;
  /// When the position was last stored.
  std::optional<Instant> last_commit;
  /// One for each relation that was asked about, in that order.
  std::vector<TableStatus> tables;
};

}  // namespace rowtide

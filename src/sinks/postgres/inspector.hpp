#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "pipeline/status.hpp"
#include "sinks/postgres/quarantine.hpp"
#include "sinks/postgres/registry.hpp"
#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

/// Looks at a pipeline in its target from outside, whether it is running, stopped or has never run.
class Inspector {
 public:
  Inspector(const Plan& plan, const std::string& source_identity);
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  ~Inspector() = default;

  /// Writes nothing, and does not wait for a table that is locked.
  TargetStatus status(const std::vector<RelationPtr>& relations);
  /// By label, the number of rows in quarantine of each selected table that has any.
  std::map<std::string, std::uint64_t> quarantined();
  void read_quarantine(const std::function<void(const std::string& table, const QuarantinedRow&)>& visit);

  [[nodiscard]] bool is_running() const { return registry_.is_running(); }
  std::string memo() { return registry_.read_position().memo.value_or(""); }
  /// Has the running pipeline retry its quarantine, and waits until it has.
  void await_retry();

 private:
  std::optional<std::chrono::milliseconds> lag();
  std::optional<RowCount> count_rows(const Table& table, const std::string& sql_name);

  const Plan& plan_;
  pg::Connection connection_;
  Registry registry_{connection_, plan_};
  Quarantine quarantine_{plan_};
};

}  // namespace rowtide::postgres

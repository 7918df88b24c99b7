#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sinks/postgres/log/log_table.hpp"

namespace rowtide::postgres {

/// Changes as one statement each, in order.
class RowCalls {
 public:
  explicit RowCalls(Session& session) : session_(session) {}

  /// Returns the reason, and adds nothing, if a value does not fit. With `overwrite`, an insert may find its key taken.
  std::optional<std::string> add(const LogChange& logged, bool overwrite = false);
  /// One more statement, after all changes.
  void end_with(pg::Statements::Call call) { calls_.push_back(std::move(call)); }
  /// Runs them in one round trip, and counts what they did. Throws if the target refuses any.
  void run();

 private:
  /// What the number of rows that a statement writes means.
  enum class Effect : std::uint8_t { inserts, deletes, updates, inserts_if_missing };

  Session& session_;
  std::vector<pg::Statements::Call> calls_;
  std::vector<std::pair<LogTable*, Effect>> effects_;
};

}  // namespace rowtide::postgres

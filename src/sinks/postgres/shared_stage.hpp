#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "sinks/postgres/session.hpp"
#include "sinks/postgres/stage_sql.hpp"

namespace rowtide::postgres {

/// A temporary table holds several of the server's locks until the transaction ends, even if it is dropped before.
/// The server has only some ten thousand, so only this many tables get a stage of their own.
inline constexpr std::size_t most_own_stages = 128;

/// A stage, and its twin for an image, that tables of any shape use in turn. It lasts for one transaction.
class SharedStage {
 public:
  /// Finds or adds a column of the right type for each field. The last user must have left the stage empty.
  StageLayout fit(Session& session, const std::vector<RowEncoder::Field>& fields);

 private:
  std::string name_;
  std::map<std::string, std::vector<std::string>> columns_by_type_;
  std::size_t width_ = 0;
};

}  // namespace rowtide::postgres

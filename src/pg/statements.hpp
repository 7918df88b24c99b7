#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "pg/connection.hpp"

namespace rowtide::pg {

/// Prepared statements of one connection, many of which run in one round trip.
class Statements {
 public:
  enum class Id : std::uint32_t {};

  struct Parameter {
    /// Nothing for NULL.
    std::optional<std::string> bytes;
    bool is_binary = false;
  };

  struct Call {
    Id statement{};
    std::vector<Parameter> parameters;
  };

  explicit Statements(Connection& connection) : connection_(connection) {}

  /// Prepares `sql`, unless that has been done. A rollback does not undo it.
  Id prepare(const std::string& sql);
  /// Returns the number of rows that each call wrote. Outside a transaction they make one of their own.
  std::vector<std::uint64_t> run(std::span<const Call> calls);

 private:
  Connection& connection_;
  std::unordered_map<std::string, Id> prepared_;
};

}  // namespace rowtide::pg

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sinks/postgres/row_encoder.hpp"

namespace rowtide::postgres {

enum class RowRole : std::uint8_t {
  cause,
  /// It was rejected only because a row that it references is in quarantine.
  dependent,
};

enum class ReleaseResult : std::uint8_t { rows_may_remain, emptied };

struct QuarantinedRow {
  std::string key;
  std::string reason;
  Instant since;
  /// A JSON object.
  std::string values;
  RowRole role = RowRole::cause;
};

/// The table of rows that the target refused. Each call is part of the given connection's transaction.
class Quarantine {
 public:
  explicit Quarantine(const Plan& plan);

  /// Makes the table if a catalog names one of its own.
  void create(pg::Connection& connection) const;
  /// The number of rows by table, for this instance.
  std::map<std::string, std::uint64_t> counts(pg::Connection& connection) const;
  /// Visits a table's rows, oldest first, a few at a time. Needs an open transaction.
  void read(pg::Connection& connection, const std::string& table, RowRole role,
            const std::function<void(const QuarantinedRow&)>& visit) const;

  void file(pg::Connection& connection, const std::string& table, std::span<const Refusal> refusals) const;
  /// Files the rows of a query that gives key, reason and row. Returns how many.
  std::uint64_t file_query(pg::Connection& connection, const std::string& table, const std::string& query) const;

  /// Makes the reason of each of the table's rows that violates `key` name the quarantined row that it references.
  void mark_dependents(pg::Connection& connection, const std::string& table, const TargetForeignKey& key) const;

  ReleaseResult release(pg::Connection& connection, const std::string& table, std::span<const std::string> keys) const;
  /// The same for the keys that a query gives.
  void release_query(pg::Connection& connection, const std::string& table, const std::string& keys) const;
  void release_all(pg::Connection& connection, const std::string& table) const;
  /// For a table without a key: releases one row for each of `json_rows` that has an equal one. Returns their indexes.
  std::vector<std::size_t> release_equal_rows(pg::Connection& connection, const std::string& table,
                                              const std::vector<std::string>& json_rows) const;
  /// Those of `keys` that are in quarantine.
  std::set<std::string> find_keys(pg::Connection& connection, const std::string& table,
                                  const std::vector<std::string>& keys) const;
  void rename_table(pg::Connection& connection, const std::string& from, const std::string& to) const;
  void forget_column(pg::Connection& connection, const std::string& table, const std::string& column) const;

 private:
  [[nodiscard]] std::string rows_of(const std::string& table) const;

  const Plan& plan_;
  std::string sql_;
  std::string instance_column_;
  /// Before each table's name, where one quarantine serves several schemas.
  std::string prefix_;
};

}  // namespace rowtide::postgres

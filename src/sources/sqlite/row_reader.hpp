#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/sqlite/database.hpp"
#include "sources/sqlite/tracked_table.hpp"

namespace rowtide::sqlite {

/// Reads a table's rows in the order of their identities.
class RowReader {
 public:
  RowReader(const Database& database, const TrackedTable& table);

  /// The next row will be the first at or after `first`.
  void seek(std::string_view first);
  bool next();
  /// Lets the read transaction end.
  void stop();

  /// Both are valid until the reader moves.
  [[nodiscard]] const std::string& identity() const { return identity_; }
  Row row();

  /// The identity of the row that has this key, as far as SQLite's comparison goes.
  std::optional<std::string> find(Row key);
  /// Empty if the table is.
  std::string last_identity();

 private:
  const Database& database_;
  const TrackedTable& table_;
  IdentityCodec codec_;
  std::string select_;
  std::optional<Statement> from_start_;
  std::optional<Statement> from_identity_;
  std::optional<Statement> by_key_;
  Statement* rows_ = nullptr;
  std::string first_;
  std::string identity_;
  std::string previous_;
  std::vector<Value> values_;
};

}  // namespace rowtide::sqlite

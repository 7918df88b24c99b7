#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "catalog/finding.hpp"
#include "catalog/schema.hpp"
#include "config/plan.hpp"
#include "sources/sqlite/database.hpp"

namespace rowtide::sqlite {

struct Reflection {
  Schema tables;
  /// Views, virtual tables and their shadow tables.
  std::vector<std::string> skipped_tables;
  /// `table.column` for each that is computed by a function which only the application has.
  std::vector<std::string> skipped_columns;
  /// Those in the syntax of a newer SQLite. They are in `tables` with no columns, so that a configuration may name
  /// them.
  std::vector<std::string> unparsed_tables;
};

Reflection reflect(const Database& database);
/// An error for each selected table that cannot be read, and a warning for each such column.
Findings check_reflection(const Reflection& reflection, const Plan& plan);

/// Differs whenever reflect() might.
std::uint64_t schema_hash(const Database& database);

}  // namespace rowtide::sqlite

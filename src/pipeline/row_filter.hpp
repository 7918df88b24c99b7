#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/rules.hpp"
#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

/// A table's filters and time window, bound to the columns of the rows that it will see.
class RowFilter {
 public:
  /// The columns that the rules look at.
  static std::vector<std::string> columns_used(const TableRules& rules);

  RowFilter() = default;
  /// `relation` must have every one of columns_used().
  RowFilter(const TableRules& rules, const Relation& relation);

  [[nodiscard]] bool matches(Row row) const { return (tests_.empty() && !window_) || evaluate(row); }

  /// A filter's value, read beforehand in each way that a column's value may call for.
  struct Operand {
    std::string text;
    std::optional<long double> number;
    std::optional<Instant> instant;
  };

 private:
  struct Test {
    std::size_t column;
    Type type;
    std::optional<TimeUnit> unit;
    const std::chrono::time_zone* zone;
    FilterOp op;
    std::vector<Operand> operands;

    [[nodiscard]] bool passes(const Value& value) const;
    [[nodiscard]] std::partial_ordering compare(const Value& value, const Operand& operand) const;
  };

  struct Window {
    std::size_t column;
    std::optional<TimeUnit> unit;
    const std::chrono::time_zone* zone;
    Instant since;
    Instant until;
  };

  [[nodiscard]] bool evaluate(Row row) const;

  std::vector<Test> tests_;
  std::optional<Window> window_;
};

}  // namespace rowtide

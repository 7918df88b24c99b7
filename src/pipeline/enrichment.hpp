#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

/// What the configuration adds to one table's rows: the instance, pinned types and extra fields.
class Enrichment {
 public:
  Enrichment(const Plan& plan, RelationPtr input);

  [[nodiscard]] const RelationPtr& input() const { return input_; }
  [[nodiscard]] const RelationPtr& output() const { return output_; }
  /// Whether rows pass through untouched.
  [[nodiscard]] bool is_identity() const { return output_ == input_ && rules_->deletes != Deletes::keep; }

  /// Adds the enriched change to `out`, unless it is a delete that the target must not see.
  void apply(const RowChange& change, const std::string& now, RowBatch& out);

 private:
  struct Field {
    const ExtraField* definition;
    /// For each part, the column that it names, if any.
    std::vector<std::size_t> columns;
    std::string text;
  };

  void copy_row(Row row, std::vector<Value>& out);
  /// Absent if a value that it needs is.
  Value render(Field& field, Row row, const std::string& now) const;

  const Plan* plan_;
  const TableRules* rules_;
  RelationPtr input_;
  RelationPtr output_;
  /// One for each input column.
  std::vector<ColumnType> types_;
  /// The texts that the current change's values point to.
  std::list<std::string> intervals_;
  std::vector<Field> fields_;
  std::vector<Value> old_values_;
  std::vector<Value> new_values_;
};

}  // namespace rowtide

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "feed/commit.hpp"
#include "pipeline/projection.hpp"

namespace rowtide::jetstream {

/// The plan for one publisher's rows: the worker's own, with what the publisher's says of the target.
Plan plan_for(const Plan& worker, const feed::Profile& publisher);

/// What a worker takes of one published table.
class Share {
 public:
  /// Enters the table's rules in `plan`, which is a plan_for() `worker`.
  Share(const Plan& worker, Plan& plan, std::string_view shape);

  [[nodiscard]] const std::string& shape() const { return shape_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Null if the worker takes nothing of it.
  [[nodiscard]] RelationPtr relation() const { return projection_ ? projection_->output : nullptr; }
  /// Adds to `out` what the change means to the worker's target, if anything.
  void map(const RowChange& change, Coverage coverage, RowBatch& out);

 private:
  Row arrange(Row row, std::vector<Value>& values) const;

  std::string shape_;
  std::string name_;
  std::optional<Projection> projection_;
  /// For each column that the projection reads, where the published row has it. Empty if each is in its place.
  std::vector<std::size_t> places_;
  std::vector<Value> old_values_;
  std::vector<Value> new_values_;
};

}  // namespace rowtide::jetstream

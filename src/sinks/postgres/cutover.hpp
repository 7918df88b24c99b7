// Turns a copy into a database that an application can use.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pipeline/structure.hpp"

namespace rowtide::postgres {

struct BuildReport {
  std::vector<std::string> statements;
  /// A line for the user on each thing that the target does not get.
  std::vector<std::string> left_out;
  /// The lines of `left_out` for statements that the target rejected.
  std::vector<std::string> rejected;
};

/// Builds the indexes that are not unique, and so cannot get in the way of changes that are applied out of order.
BuildReport build_plain_indexes(const Plan& plan, const std::string& source_identity, const Structure& structure,
                                bool dry_run);

/// In one transaction, builds all that the target lacks and ends the pipeline. `last_check` may throw to undo it.
BuildReport cut_over(const Plan& plan, const std::string& source_identity, const Structure& structure, bool dry_run,
                     const std::function<void(const BuildReport&)>& last_check);
bool is_cut_over(const Plan& plan, const std::string& source_identity);

}  // namespace rowtide::postgres

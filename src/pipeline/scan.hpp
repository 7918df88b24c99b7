// Reading a source's rows as they are now, with no pipeline running.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

using BatchVisitor = std::function<void(const RowBatch& inserts)>;

struct TableScan {
  RelationPtr relation;
  /// Gives every row that passes the filters. May be called again, and then reads anew. A row that changes meanwhile
  /// may come in either version, in both, or not at all.
  std::function<void(const BatchVisitor&)> read;
};

/// The names of the key that a sink was given for a table; empty if it was given none.
using DeliveredKey = std::function<std::vector<std::string>(const Relation&)>;

/// The same rows with the instance, pinned types and extra fields.
TableScan enrich(const Plan& plan, TableScan scan);

}  // namespace rowtide

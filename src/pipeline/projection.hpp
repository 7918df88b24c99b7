#pragma once

#include "config/rules.hpp"
#include "pipeline/row_filter.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

/// A table's column lists and filters, applied to one shape of it.
struct Projection {
  Projection(const Relation& shape, const TableRules& rules);

  /// These two take rows with the columns of `read`. This one does not look at the filter.
  void add(const RowChange& change, RowBatch& out) const;
  /// Adds what a log's change means to the sink, if anything. Returns false if that takes a value that was not sent.
  /// With `split_moves`, a change of key becomes a delete and an insert.
  bool add_logged(const RowChange& change, bool split_moves, RowBatch& out) const;

  RelationPtr output;
  /// The output's columns, then those that only a filter needs.
  Relation read;
  RowFilter filter;
  bool filters_outside_key = false;
};

/// Throws unless the rules can be applied to the table. `streaming` says that its changes are to be followed.
void check_rules(const Relation& relation, const TableRules& rules, bool streaming);

}  // namespace rowtide

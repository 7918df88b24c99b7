#pragma once

#include <algorithm>

#include "rowtide/row_batch.hpp"

namespace rowtide {

/// Whether the old row is a key alone. Under a full identity it is the whole row, which says nothing about the key.
inline bool has_old_key(const Relation& relation, const RowChange& change) {
  return !change.old_values.empty() && !relation.full_identity;
}

/// The row that an event's primary key is read from.
inline Row key_row(const Relation& relation, const RowChange& change) {
  return has_old_key(relation, change) ? change.old_values : change.row();
}

/// Whether it is an update that gives the row another key.
inline bool moves_key(const Relation& relation, const RowChange& change) {
  if (change.old_values.empty() || change.new_values.empty()) return false;
  return std::ranges::any_of(relation.key, [&](std::size_t column) {
    return !change.new_values[column].is_absent() && change.old_values[column] != change.new_values[column];
  });
}

}  // namespace rowtide

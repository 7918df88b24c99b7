/// \file
/// Rows in transit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "rowtide/lsn.hpp"
#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

/// What happened to a row.
enum class Operation : std::uint8_t {
  insert,    ///< It is new.
  update,    ///< It changed.
  remove,    ///< It was deleted.
  truncate,  ///< Every row of the table was deleted. There are no values.
  message,   ///< A logical message: its relation has no name, and the columns `prefix` and `content`.
};

/// A view of one change to one row.
struct RowChange {
  Operation operation = Operation::insert;  ///< What happened.
  Row old_values;                           ///< What is known of the row before; empty if nothing is.
  Row new_values;                           ///< The row after; empty for a delete.
  Lsn position{};                           ///< Where the source logged it; zero if it did not.

  /// The row that holds the current key: the new one, if there is one.
  [[nodiscard]] Row row() const { return new_values.empty() ? old_values : new_values; }
};

/// Changes in order, with the bytes that their values point at. Views into it last until the next add() or clear().
class RowBatch {
 public:
  /// Appends a copy of a change to a row of `relation`.
  void add(const RelationPtr& relation, const RowChange& change);

  /// The change at `index`.
  [[nodiscard]] RowChange operator[](std::size_t index) const {
    const Entry& entry = entries_[index];
    const Row values = Row{values_}.subspan(entry.first_value);
    return {entry.operation, values.first(entry.old_count), values.subspan(entry.old_count, entry.new_count),
            entry.position};
  }
  /// The table of the change at `index`.
  [[nodiscard]] const RelationPtr& relation(std::size_t index) const { return relations_[entries_[index].relation]; }
  /// The number of changes.
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  /// Whether there are none.
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  /// About how much memory the changes take.
  [[nodiscard]] std::size_t byte_size() const {
    return kept_bytes_ + (values_.size() * sizeof(Value)) + (entries_.size() * sizeof(Entry));
  }
  /// Says that every row belongs to `relation`, which has the same columns as theirs but perhaps other types.
  void rebind(const RelationPtr& relation);
  /// Removes every change.
  void clear();

 private:
  struct Entry {
    Lsn position;
    std::uint32_t first_value;
    std::uint32_t relation;
    std::uint16_t old_count;
    std::uint16_t new_count;
    Operation operation;
  };

  void keep(Row row);
  std::string_view keep(std::string_view bytes);

  std::vector<RelationPtr> relations_;
  std::vector<Entry> entries_;
  std::vector<Value> values_;
  std::vector<std::unique_ptr<char[]>> blocks_;  // NOLINT(*-avoid-c-arrays): a vector would zero the bytes first.
  std::span<char> free_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace rowtide

/// \file
/// Values together with the names of their columns.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

/// One value and its column's name.
struct Field {
  std::string_view name;  ///< The column's name.
  Value value;            ///< Its value.
};

/// A view of a row, or of some of its columns. It is valid for as long as the relation and the row are.
class Fields {
 public:
  class Iterator;

  /// Every column of `row`.
  Fields(const Relation& relation, Row row) : relation_(&relation), row_(row), size_(row.size()) {}
  /// The columns of `row` that have the given indexes, in that order.
  Fields(const Relation& relation, Row row, std::span<const std::size_t> columns)
      : relation_(&relation), row_(row), columns_(columns), size_(columns.size()) {}

  /// The number of fields.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Whether there are none.
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// The field at `index`, which must be less than size().
  [[nodiscard]] Field operator[](std::size_t index) const {
    const std::size_t column = columns_.empty() ? index : columns_[index];
    return {relation_->columns[column].name, row_[column]};
  }
  /// The value with that name, if there is one.
  [[nodiscard]] std::optional<Value> find(std::string_view name) const;
  /// The value with that name. Throws an Error if there is none.
  [[nodiscard]] Value at(std::string_view name) const;
  /// The start, for a range-based `for`.
  [[nodiscard]] Iterator begin() const;
  /// The end, for a range-based `for`.
  [[nodiscard]] Iterator end() const;

 private:
  const Relation* relation_;
  Row row_;
  std::span<const std::size_t> columns_;
  std::size_t size_;
};

/// Walks Fields in order.
class Fields::Iterator {
 public:
  /// Stands at `index` of `fields`, which must outlive it.
  Iterator(const Fields& fields, std::size_t index) : fields_(&fields), index_(index) {}

  /// The present field.
  Field operator*() const { return (*fields_)[index_]; }
  /// Moves on.
  Iterator& operator++() {
    ++index_;
    return *this;
  }
  /// Whether both stand at the same place.
  friend bool operator==(const Iterator&, const Iterator&) = default;

 private:
  const Fields* fields_;
  std::size_t index_;
};

inline Fields::Iterator Fields::begin() const { return {*this, 0}; }
inline Fields::Iterator Fields::end() const { return {*this, size_}; }

}  // namespace rowtide

/// \file
/// The elements of a column of Type::array.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

/// Walks an array's text, such as `[0:1][1:1]={{1},{NULL}}`. Bounds are skipped.
class ArrayReader {
 public:
  /// What comes next.
  enum class Step : std::uint8_t {
    open,     ///< A dimension begins.
    element,  ///< See element().
    close,    ///< A dimension ends.
    done,     ///< The array has ended.
  };

  /// `text` must outlive the reader. `element` is Column::element.
  ArrayReader(std::string_view text, Type element);

  /// Moves on. Throws an Error if the text is no array.
  Step next();
  /// The present element, typed as a column of its family would be. Valid until next().
  [[nodiscard]] Value element() const { return element_; }

 private:
  std::string_view take_quoted();

  std::string_view rest_;
  Type type_;
  Value element_;
  Step last_ = Step::open;
  int depth_ = 0;
  std::string unquoted_;
  std::string scratch_;
};

}  // namespace rowtide

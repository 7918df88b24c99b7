#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rowtide {

/// A finite number, exactly: `digits` times ten to the `exponent`.
struct Decimal {
  bool negative = false;
  /// No leading or trailing zeros; empty for zero.
  std::string digits;
  int exponent = 0;
  /// The places after the point as written, trailing zeros included.
  int scale = 0;

  /// Reads `-12.50` or `1e+308`.
  static std::optional<Decimal> parse(std::string_view text);

  [[nodiscard]] bool equals(const Decimal& other) const {
    return negative == other.negative && digits == other.digits && exponent == other.exponent;
  }
};

}  // namespace rowtide

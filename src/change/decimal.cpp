#include "change/decimal.hpp"

#include <algorithm>
#include <cstdint>

#include "change/text.hpp"

namespace rowtide {

std::optional<Decimal> Decimal::parse(std::string_view text) {
  Decimal number;
  number.negative = text.starts_with('-');
  if (number.negative || text.starts_with('+')) text.remove_prefix(1);
  if (const auto mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    std::string_view power = text.substr(mark + 1);
    if (power.starts_with('+')) power.remove_prefix(1);
    const auto exponent = parse_number<std::int16_t>(power);
    if (!exponent) return std::nullopt;
    number.exponent = *exponent;
    text = text.substr(0, mark);
  }
  const auto point = text.find('.');
  number.digits = text.substr(0, point);
  if (point != std::string_view::npos) {
    number.digits += text.substr(point + 1);
    number.exponent -= static_cast<int>(text.size() - point - 1);
  }
  if (number.digits.empty() || !std::ranges::all_of(number.digits, [](char at) { return at >= '0' && at <= '9'; })) {
    return std::nullopt;
  }
  number.scale = std::max(0, -number.exponent);
  const auto significant = number.digits.find_last_not_of('0') + 1;
  if (significant == 0) return Decimal{.scale = number.scale};
  number.exponent += static_cast<int>(number.digits.size() - significant);
  number.digits.resize(significant);
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  return number;
}

}  // namespace rowtide

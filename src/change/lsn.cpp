#include "rowtide/lsn.hpp"

#include <fmt/compile.h>

#include "change/text.hpp"

namespace rowtide {

std::string to_string(Lsn lsn) {
  const auto number = static_cast<std::uint64_t>(lsn);
  return fmt::format(FMT_COMPILE("{:X}/{:X}"), number >> 32U, static_cast<std::uint32_t>(number));
}

std::optional<Lsn> parse_lsn(std::string_view text) {
  const auto slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto high = parse_number<std::uint32_t>(text.substr(0, slash), 16);
  const auto low = parse_number<std::uint32_t>(text.substr(slash + 1), 16);
  if (!high || !low) return std::nullopt;
  return Lsn{std::uint64_t{*high} << 32U | *low};
}

}  // namespace rowtide

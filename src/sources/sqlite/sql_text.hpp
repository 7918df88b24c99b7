// The little of SQLite's SQL that its pragmas do not take apart.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/structure.hpp"

namespace rowtide::sqlite {

struct Token {
  enum class Kind : std::uint8_t { word, quoted_name, text, number, bytes, symbol };

  Kind kind = Kind::symbol;
  /// Without its quotes.
  std::string text;

  /// Whether it is this keyword, given in lower case, or this symbol.
  [[nodiscard]] bool is(std::string_view keyword) const;
};

using Tokens = std::span<const Token>;

std::vector<Token> tokenize(std::string_view sql);

/// Nothing unless it is a literal or the present time.
std::optional<Term> parse_default(Tokens tokens);
/// Nothing unless it is comparisons of columns with literals, joined by AND.
std::optional<std::vector<Comparison>> parse_conditions(Tokens tokens);

}  // namespace rowtide::sqlite

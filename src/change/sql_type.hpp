// PostgreSQL's type names, as `format_type` prints them and as users write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "rowtide/relation.hpp"

namespace rowtide {

/// A PostgreSQL type, as far as the conversion of values depends on it.
struct SqlType {
  /// What the family does not say.
  enum class Kind : std::uint8_t {
    plain,
    int2,
    int4,
    float4,
    name,
    /// `json`, which unlike `jsonb` stores any escape.
    json_text,
    uuid,
    time,
    interval,
    /// Of the family `other`, but empty text is a value of it.
    text_like,
  };

  /// Of the elements, if it is an array.
  Type family = Type::other;
  Kind kind = Kind::plain;
  /// A number's digits, a time's fractional digits, or a text's length.
  std::optional<int> precision;
  int scale = 0;
  bool is_array = false;

  /// An unknown name has the family `other`.
  static SqlType parse(std::string_view name);
  /// From Column::sql_type, or without one, the widest type of the column's family.
  static SqlType from_column(const Column& column);
};

/// The PostgreSQL type that holds the whole family.
std::string_view postgres_type(Type type);

}  // namespace rowtide

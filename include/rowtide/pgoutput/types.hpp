/// \file
/// PostgreSQL's types, and their values in text and binary form.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide::pgoutput {

/// An object id.
using Oid = std::uint32_t;

/// What the server's catalog says about a type.
struct TypeFacts {
  Oid base = 0;          ///< The type that a domain is over.
  Oid element = 0;       ///< The elements of an array, if a comma separates them.
  bool is_enum = false;  ///< Its values are labels.
};

/// Asks the server's catalog. Nothing means that it has no such type.
using TypeLookup = std::function<std::optional<TypeFacts>(Oid type)>;

struct BuiltInType;

/// Reads the values of one type.
///
/// Both forms give the same value. A date or time outside the years 1 to 9999, the infinities included, is text as
/// PostgreSQL spells it. So is an array, an enum and any type outside the families of Type. A `real` has its shortest
/// digits. Text must come with `DateStyle = ISO`, `bytea_output = hex` and `extra_float_digits` above zero.
class ValueReader {
 public:
  /// Follows domains and arrays down, through `lookup` if there is one.
  ValueReader(Oid type, const TypeLookup& lookup);

  /// The type's family. An enum is Type::text.
  [[nodiscard]] Type type() const { return type_; }
  /// The family of an array's elements.
  [[nodiscard]] Type element() const { return element_; }
  /// Whether from_binary() knows the type.
  [[nodiscard]] bool reads_binary() const { return scalar_ != nullptr; }

  /// The result points into `bytes` or `scratch`. Throws an Error of the kind `malformed`.
  Value from_text(std::string_view bytes, std::string& scratch) const;
  /// The same for the binary form. For a type that it does not know, the Error has the kind `stale`.
  Value from_binary(std::string_view bytes, std::string& scratch) const;

 private:
  /// The type of the value, or of its elements, if the binary form is known.
  const BuiltInType* scalar_ = nullptr;
  Type type_ = Type::other;
  Type element_ = Type::other;
};

}  // namespace rowtide::pgoutput

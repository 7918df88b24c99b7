#include "rowtide/pgoutput/types.hpp"

#include <algorithm>

#include "change/fail.hpp"
#include "change/postgres_text.hpp"
#include "pgoutput/binary.hpp"
#include "pgoutput/built_in.hpp"

namespace rowtide::pgoutput {
namespace {

/// What lies below a type's domains: a known scalar, an array, or neither.
struct Base {
  const BuiltInType* scalar = nullptr;
  Oid element = 0;
};

Base find_base(Oid type, const TypeLookup& lookup) {
  // No catalog has a cycle of domains, but a lookup might.
  constexpr int deepest_domain = 100;
  for (int depth = 0; depth <= deepest_domain; ++depth) {
    for (const BuiltInType& known : built_in_types) {
      if (type == known.id) return {.scalar = &known};
      if (type == known.array_id) return {.element = known.id};
    }
    const TypeFacts facts = lookup ? lookup(type).value_or(TypeFacts{}) : TypeFacts{};
    if (facts.base == 0) return {facts.is_enum ? &any_enum : nullptr, facts.element};
    type = facts.base;
  }
  return {};
}

}  // namespace

ValueReader::ValueReader(Oid type, const TypeLookup& lookup) {
  const Base base = find_base(type, lookup);
  const bool is_array = base.element != 0;
  scalar_ = is_array ? find_base(base.element, lookup).scalar : base.scalar;
  const Type family = scalar_ != nullptr ? scalar_->family : Type::other;
  type_ = is_array ? Type::array : family;
  element_ = is_array ? family : Type::other;
}

Value ValueReader::from_text(std::string_view bytes, std::string& scratch) const {
  if (type_ == Type::real && scalar_->layout == Layout::float4) return widen_float4(bytes);
  return read_postgres_text(type_, bytes, scratch);
}

Value ValueReader::from_binary(std::string_view bytes, std::string& scratch) const {
  if (!reads_binary()) fail(ErrorKind::stale, "the binary form of its type is unknown: ask the server for text");
  if (type_ != Type::array) return read_binary(*scalar_, bytes, scratch);
  scratch.clear();
  append_array(scratch, *scalar_, bytes);
  return Value::text(scratch);
}

}  // namespace rowtide::pgoutput

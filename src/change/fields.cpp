#include "rowtide/fields.hpp"

#include "change/fail.hpp"

namespace rowtide {

std::optional<Value> Fields::find(std::string_view name) const {
  for (const Field field : *this) {
    if (field.name == name) return field.value;
  }
  return std::nullopt;
}

Value Fields::at(std::string_view name) const {
  if (const auto value = find(name)) return *value;
  fail(ErrorKind::usage, "these values of {}.{} have no column {}", relation_->schema, relation_->table, name);
}

}  // namespace rowtide

// How a value becomes a value of a column's type.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "change/sql_type.hpp"
#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

/// Converts the values of one column.
class Converter {
 public:
  /// For a nullable column whose times without a zone are UTC.
  explicit Converter(const SqlType& type) : type_(type) {}
  /// `source` is a column of `relation`.
  Converter(const SqlType& type, const Relation& relation, const Column& source);

  /// The same value in the form of the type, or nothing if that would lose any of it. It may point into the converter
  /// until the next call. A type that only the server can parse gets text.
  std::optional<Value> convert(const Value& value);
  /// For a value of the type's family. The server would round or truncate several of these without an error.
  [[nodiscard]] bool is_in_range(const Value& value) const;

 private:
  std::optional<Value> convert_scalar(const Value& value);
  std::optional<Value> convert_array(const Value& value);
  bool append_array(std::string& out, std::string_view json, int dimension);
  std::optional<Value> convert_numeric(const Value& value);
  std::optional<Value> convert_timestamp(const Value& value);
  std::optional<Value> convert_json(const Value& value);
  std::optional<Value> convert_other(const Value& value);

  SqlType type_;
  const std::chrono::time_zone* time_zone_ = nullptr;
  bool is_nullable_ = true;
  bool is_json_source_ = false;
  bool is_jsonb_source_ = false;
  std::string buffer_;
};

/// 0, 1, t, f, true or false, in any case.
std::optional<bool> parse_boolean(std::string_view text);
/// A blob of 16 bytes, or text that PostgreSQL accepts as a `uuid`.
bool is_uuid(const Value& value);

}  // namespace rowtide

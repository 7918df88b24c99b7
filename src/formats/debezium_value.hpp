// Values as Debezium's PostgreSQL connector writes them by default, and as text where it has no encoding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/debezium_spatial.hpp"
#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide::formats {

class DebeziumValue {
 public:
  DebeziumValue(const Relation& relation, const Column& column);

  /// A value that was not sent becomes Debezium's placeholder.
  void append(std::string& out, const Value& value) const;

 private:
  enum class Form : std::uint8_t {
    plain,
    spatial,
    json,
    decimal,
    money,
    date,
    time,
    time_with_zone,
    timestamp,
    interval,
    bit,
    bits,
    hstore,
  };

  void append_scalar(std::string& out, const Value& value) const;
  /// Returns false, having written nothing, if the value is not of its column's type.
  bool append_encoded(std::string& out, const Value& value) const;
  [[nodiscard]] std::int64_t in_unit(std::int64_t microseconds) const;

  Form form_ = Form::plain;
  SpatialEncoder spatial_encoder_ = nullptr;
  Type family_;
  bool is_array_;
  /// The last number in the type's parentheses: a scale, a precision or a length.
  std::optional<int> modifier_;
};

}  // namespace rowtide::formats

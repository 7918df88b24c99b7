/// \file
/// One cell of a row.
#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>

namespace rowtide {

/// Microseconds since 1970-01-01 00:00 UTC.
using Instant = std::chrono::sys_time<std::chrono::microseconds>;

/// What a Value holds.
enum class ValueKind : std::uint8_t {
  null,         ///< SQL NULL.
  absent,       ///< Not sent: outside the key of an old row, or a large value that did not change.
  boolean,      ///< See Value::as_boolean().
  integer,      ///< See Value::as_integer().
  real,         ///< See Value::as_real().
  date,         ///< See Value::as_date().
  timestamp,    ///< A time with no zone; see Value::as_instant().
  timestamptz,  ///< See Value::as_instant().
  numeric,      ///< Decimal digits; see Value::as_bytes().
  text,         ///< See Value::as_bytes(). From SQLite or a SQL_ASCII database, it need not be UTF-8.
  bytes,        ///< See Value::as_bytes().
  json,         ///< JSON text; see Value::as_bytes().
};

/// A 16-byte view of one cell. Text and bytes belong to whoever made the value, usually a RowBatch.
class Value {
 public:
  /// NULL.
  constexpr Value() = default;
  /// A value that was not sent.
  static constexpr Value absent() { return from_bits(ValueKind::absent, 0); }
  /// True or false.
  static constexpr Value boolean(bool value) { return from_bits(ValueKind::boolean, value ? 1 : 0); }
  /// A whole number.
  static constexpr Value integer(std::int64_t value) { return from_bits(ValueKind::integer, value); }
  /// A floating-point number.
  static constexpr Value real(double value) { return from_bits(ValueKind::real, std::bit_cast<std::int64_t>(value)); }
  /// A day.
  static constexpr Value date(std::chrono::sys_days day) {
    return from_bits(ValueKind::date, day.time_since_epoch().count());
  }
  /// A time with no zone.
  static constexpr Value timestamp(Instant time) {
    return from_bits(ValueKind::timestamp, time.time_since_epoch().count());
  }
  /// An instant.
  static constexpr Value timestamptz(Instant time) {
    return from_bits(ValueKind::timestamptz, time.time_since_epoch().count());
  }
  /// A decimal number, as its digits.
  static constexpr Value numeric(std::string_view digits) { return from_bytes(ValueKind::numeric, digits); }
  /// Text.
  static constexpr Value text(std::string_view text) { return from_bytes(ValueKind::text, text); }
  /// Binary data.
  static constexpr Value bytes(std::string_view bytes) { return from_bytes(ValueKind::bytes, bytes); }
  /// A JSON document.
  static constexpr Value json(std::string_view document) { return from_bytes(ValueKind::json, document); }

  /// A value of a fixed-size kind, from its bits().
  static constexpr Value from_bits(ValueKind kind, std::int64_t bits) {
    Value value;
    value.kind_ = kind;
    value.bits_ = bits;
    return value;
  }
  /// A value of a kind that has_bytes().
  static constexpr Value from_bytes(ValueKind kind, std::string_view bytes) {
    Value value;
    value.kind_ = kind;
    value.size_ = static_cast<std::uint32_t>(bytes.size());
    value.data_ = bytes.data();
    return value;
  }

  /// What the value holds.
  [[nodiscard]] constexpr ValueKind kind() const { return kind_; }
  /// Whether it is SQL NULL.
  [[nodiscard]] constexpr bool is_null() const { return kind_ == ValueKind::null; }
  /// Whether it was not sent.
  [[nodiscard]] constexpr bool is_absent() const { return kind_ == ValueKind::absent; }
  /// Whether it points at bytes that it does not own.
  [[nodiscard]] constexpr bool has_bytes() const { return kind_ >= ValueKind::numeric; }

  /// The content of a value that has no bytes, whatever its kind.
  [[nodiscard]] constexpr std::int64_t bits() const { return bits_; }
  /// The content of a boolean.
  [[nodiscard]] constexpr bool as_boolean() const { return bits_ != 0; }
  /// The content of an integer.
  [[nodiscard]] constexpr std::int64_t as_integer() const { return bits_; }
  /// The content of a real.
  [[nodiscard]] constexpr double as_real() const { return std::bit_cast<double>(bits_); }
  /// The content of a date.
  [[nodiscard]] constexpr std::chrono::sys_days as_date() const {
    return std::chrono::sys_days{std::chrono::days{bits_}};
  }
  /// The content of a timestamp or timestamptz.
  [[nodiscard]] constexpr Instant as_instant() const { return Instant{std::chrono::microseconds{bits_}}; }
  /// The content of a value that has_bytes().
  [[nodiscard]] constexpr std::string_view as_bytes() const { return {data_, size_}; }

  /// Same kind and same content, bit for bit.
  friend constexpr bool operator==(const Value& left, const Value& right) {
    return left.kind_ == right.kind_ &&
           (left.has_bytes() ? left.as_bytes() == right.as_bytes() : left.bits_ == right.bits_);
  }

 private:
  ValueKind kind_ = ValueKind::null;
  std::uint32_t size_ = 0;
  union {
    std::int64_t bits_ = 0;  ///< Live unless has_bytes().
    const char* data_;       ///< Live if has_bytes().
  };
};

/// The cells of one row, in the order of its Relation's columns.
using Row = std::span<const Value>;

}  // namespace rowtide

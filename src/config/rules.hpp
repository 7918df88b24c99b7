// What the user asks for one table, with the catalog and the defaults merged in.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/entry.hpp"
#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

enum class FilterOp : std::uint8_t { eq, ne, lt, lte, gt, gte, like, in, not_in, is_null, not_null };
constexpr std::array<std::string_view, 11> filter_op_names{"eq",   "ne", "lt",     "lte",     "gt",      "gte",
                                                           "like", "in", "not_in", "is_null", "not_null"};

struct Filter {
  std::string column;
  FilterOp op = FilterOp::eq;
  std::vector<std::string> values;
};

/// One piece of an extra field's value. Whatever is known when the configuration is read is already a literal.
struct FieldPart {
  enum class Kind : std::uint8_t { literal, now, table, column };
  Kind kind = Kind::literal;
  std::string text;
};

struct PinnedType {
  Type type = Type::text;
  std::string sql_type;
};

struct ExtraField {
  std::vector<FieldPart> parts;
  PinnedType type;
};

using FractionalMicroseconds = std::chrono::duration<long double, std::micro>;

/// A number that stands for an instant: `origin + number * unit`.
struct TimeUnit {
  FractionalMicroseconds unit{};
  FractionalMicroseconds origin{};
};

struct ColumnType : PinnedType {
  std::optional<TimeUnit> time_unit;
  /// Of a number that stands for an interval.
  std::optional<FractionalMicroseconds> duration_unit;
};

struct TableRules {
  bool enabled = true;
  TableEntry entry;
  Deletes deletes = Deletes::mirror;
  /// Empty means all.
  std::vector<std::string> include_columns;
  std::vector<std::string> exclude_columns;
  std::vector<Filter> filters;
  std::optional<Instant> since;
  std::optional<Instant> until;
  std::map<std::string, ExtraField> extra_fields;
  std::map<std::string, ColumnType, std::less<>> types;
  /// Of times that are stored without a zone. Null means UTC.
  const std::chrono::time_zone* time_zone = nullptr;

  [[nodiscard]] bool selects(std::string_view column) const;
  [[nodiscard]] bool filters_on(std::string_view column) const;
  /// Whether `since` or `until` applies.
  [[nodiscard]] bool has_window() const { return (since || until) && !entry.time_column.empty(); }
  [[nodiscard]] std::optional<TimeUnit> time_unit(std::string_view column) const;
  /// Changes whenever the same source would give other rows or values.
  [[nodiscard]] std::uint64_t fingerprint() const;
};

/// The instant that a time, time as text, or a number in a known unit stands for.
std::optional<Instant> instant_of(const Value& value, const std::optional<TimeUnit>& unit,
                                  const std::chrono::time_zone* zone = nullptr);
/// The text of the interval that a number of `unit` stands for.
std::optional<std::string> format_duration(const Value& value, FractionalMicroseconds unit);

}  // namespace rowtide

#include "config/rules.hpp"

#include <algorithm>
#include <cmath>

#include "change/bytes.hpp"
#include "change/duration.hpp"
#include "change/hash.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"

namespace rowtide {

bool TableRules::selects(std::string_view column) const {
  return (include_columns.empty() || std::ranges::contains(include_columns, column)) &&
         !std::ranges::contains(exclude_columns, column);
}

bool TableRules::filters_on(std::string_view column) const {
  return std::ranges::contains(filters, column, &Filter::column) || (has_window() && entry.time_column == column);
}

std::optional<TimeUnit> TableRules::time_unit(std::string_view column) const {
  const auto found = types.find(column);
  return found == types.end() ? std::nullopt : found->second.time_unit;
}

std::uint64_t TableRules::fingerprint() const {
  std::string bytes;
  const auto put_list = [&](const std::vector<std::string>& list) {
    put_int(bytes, list.size());
    for (const std::string& item : list) put_sized(bytes, item);
  };
  put_int(bytes, static_cast<std::uint8_t>(deletes));
  put_list(include_columns);
  put_list(exclude_columns);
  for (const Filter& filter : filters) {
    put_sized(bytes, filter.column);
    put_int(bytes, static_cast<std::uint8_t>(filter.op));
    put_list(filter.values);
  }
  if (has_window()) {
    put_sized(bytes, entry.time_column);
    for (const auto& bound : {since, until}) put_value(bytes, bound ? Value::timestamptz(*bound) : Value{});
  }
  for (const auto& [name, field] : extra_fields) {
    put_list({name, field.type.sql_type});
    for (const FieldPart& part : field.parts) put_list({std::to_string(static_cast<int>(part.kind)), part.text});
  }
  for (const auto& [name, type] : types) {
    put_list({name, type.sql_type, type.time_unit ? std::to_string(type.time_unit->unit.count()) : ""});
    if (type.duration_unit) put_sized(bytes, std::to_string(type.duration_unit->count()));
  }
  if (time_zone != nullptr) put_sized(bytes, time_zone->name());
  return stable_hash(bytes);
}

std::optional<Instant> instant_of(const Value& value, const std::optional<TimeUnit>& unit,
                                  const std::chrono::time_zone* zone) {
  switch (value.kind()) {
    case ValueKind::timestamp:
    case ValueKind::timestamptz: return value.as_instant();
    case ValueKind::date: return value.as_date();
    case ValueKind::text: {
      const auto time = parse_time(value.as_bytes());
      return time ? std::optional{time->to_instant(zone)} : std::nullopt;
    }
    case ValueKind::integer:
    case ValueKind::real: break;
    default: return std::nullopt;
  }
  if (!unit) return std::nullopt;
  const long double number = value.kind() == ValueKind::real ? static_cast<long double>(value.as_real())
                                                             : static_cast<long double>(value.as_integer());
  const long double microseconds = (unit->origin + number * unit->unit).count();
  // The years 1 to 9999. Anything else is a number in some other unit.
  constexpr long double earliest = -62135596800e6L;
  constexpr long double latest = 253402300800e6L;
  if (microseconds < earliest || microseconds >= latest) return std::nullopt;
  return Instant{std::chrono::microseconds{std::llround(std::min(microseconds, latest - 1))}};
}

std::optional<std::string> format_duration(const Value& value, FractionalMicroseconds unit) {
  const auto number = value.kind() != ValueKind::bytes ? parse_number<long double>(to_text(value)) : std::nullopt;
  if (!number || !std::isless(std::abs(*number * unit.count()), static_cast<long double>(INT64_MAX)))
    return std::nullopt;
  std::string text;
  append_interval(text, std::chrono::microseconds{std::llround(*number * unit.count())});
  return text;
}

}  // namespace rowtide

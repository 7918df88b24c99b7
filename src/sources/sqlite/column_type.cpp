#include "sources/sqlite/column_type.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "change/converter.hpp"
#include "change/json_text.hpp"
#include "change/sqlite_jsonb.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"

namespace rowtide::sqlite {
namespace {

using enum Type;

constexpr std::array for_boolean{boolean, integer, numeric, text};
constexpr std::array for_integer{integer, numeric, bytes, text};
constexpr std::array for_real{real, numeric, bytes, text};
constexpr std::array for_numeric{numeric, bytes, text};
constexpr std::array for_date{date, timestamptz, integer, real, numeric, text};
constexpr std::array for_timestamp{timestamptz, integer, real, numeric, text};
constexpr std::array for_json{json, bytes, text};
constexpr std::array for_bytes{bytes};
constexpr std::array for_text{text};
constexpr std::array for_unknown{integer, real, numeric, bytes, text};

template <typename... Types>
constexpr ColumnTyper::Evidence bits(Types... types) {
  return static_cast<ColumnTyper::Evidence>((0U | ... | (1U << static_cast<unsigned>(types))));
}

constexpr ColumnTyper::Evidence some_value = 1U << 15U;

/// INT, BIGINT, INT64, UNSIGNED BIG INT and so on, but not POINT or INTERVAL.
bool names_integer(std::string_view name) {
  const auto at = name.find("int");
  if (at == std::string_view::npos || name.contains("point")) return false;
  const std::string_view rest = name.substr(at + 3);
  return rest.empty() || rest.starts_with("eger") || std::isalpha(static_cast<unsigned char>(rest[0])) == 0;
}

std::span<const Type> candidates_for(std::string_view declared_type) {
  const std::string name = lower_case(declared_type);
  const auto has = [&](auto... words) { return (... || (name.contains(words))); };
  if (has("[")) return for_unknown;
  if (has("bool")) return for_boolean;
  if (has("datetime", "timestamp")) return for_timestamp;
  if (name.substr(0, name.find_first_of(" (")) == "date") return for_date;
  if (name.starts_with("json")) return for_json;
  if (names_integer(name)) return for_integer;
  if (has("char", "clob", "text")) return for_text;
  if (has("blob")) return for_bytes;
  if (has("real", "floa", "doub")) return for_real;
  if (has("decimal", "numeric")) return for_numeric;
  return for_unknown;
}

}  // namespace

ColumnTyper::ColumnTyper(const ColumnSchema& column) : signature_(column.declared_type), not_null_(column.not_null) {
  const std::span<const Type> declared = candidates_for(column.declared_type);
  const bool is_time = SqlType::parse(lower_case(column.declared_type)).kind == SqlType::Kind::time;
  candidates_.assign_range(declared);
  is_declared_jsonb_ = equals_ignoring_case(column.declared_type, "jsonb");
  is_declared_ = is_time || declared.data() != for_unknown.data();
  is_empty_text_null_ = !not_null_ && is_declared_ && declared.size() > 1;
  if (is_time) {
    prefer_type(time_type_name);
  } else if (!column.referenced_type.empty()) {
    prefer_type(column.referenced_type);
  }
  for (const Type type : std::span{candidates_}.first(candidates_.size() - 1)) open_ |= bits(type);
}

void ColumnTyper::prefer_type(std::string_view name) {
  const Type type = SqlType::parse(name).family;
  // Text would not hold a blob's bytes as they are.
  if (type == text && candidates_.front() == bytes) return;
  preferred_type_ = type;
  if (type == other) other_type_name_ = name;
  if (type == candidates_.front()) return;
  signature_ += fmt::format(" as {}", type == other ? name : postgres_type(type));
  if (type == text) candidates_.clear();
  std::erase(candidates_, type);
  candidates_.insert(candidates_.begin(), type);
}

Type ColumnTyper::type() const {
  if (get_origin() == ColumnOrigin::undecided) return text;
  return *std::ranges::find_if(candidates_.begin(), candidates_.end() - 1,
                               [&](Type type) { return (open_ & bits(type)) != 0; });
}

Column ColumnTyper::describe_column() const {
  std::string sql_type = type() == other ? other_type_name_ : "";
  if (type() == json && is_declared_jsonb_) sql_type = "jsonb";
  return {.type = type(), .sql_type = sql_type, .origin = get_origin(), .not_null = not_null_};
}

ColumnOrigin ColumnTyper::get_origin() const {
  if (is_declared_) return ColumnOrigin::declared;
  return (evidence_ & some_value) != 0 || preferred_type_ ? ColumnOrigin::inferred : ColumnOrigin::undecided;
}

void ColumnTyper::add_evidence(Evidence evidence) {
  evidence_ |= evidence;
  open_ &= static_cast<Evidence>(~evidence);
}

void ColumnTyper::widen_to_text() { add_evidence(open_ | some_value); }

void ColumnTyper::examine(const Value& value) {
  Evidence fitting = 0;
  switch (value.kind()) {
    case ValueKind::integer:
      fitting = bits(integer, numeric, json) | (value.as_integer() == 0 || value.as_integer() == 1 ? bits(boolean) : 0);
      break;
    case ValueKind::real: fitting = bits(real, numeric) | (std::isfinite(value.as_real()) ? bits(json) : 0); break;
    case ValueKind::bytes:
      fitting = bits(bytes);
      if ((open_ & bits(json)) == 0) break;
      if (const auto decoded = decode_sqlite_jsonb(value.as_bytes()); decoded || is_clean_text(value.as_bytes()))
        fitting |= find_types_for_text(decoded ? *decoded : value.as_bytes());
      break;
    default:
      if (value.as_bytes().empty() && is_empty_text_null_) return;
      fitting = find_types_for_text(value.as_bytes());
  }
  if (preferred_type_ && (open_ & ~fitting & bits(*preferred_type_)) != 0 && fits_preferred_type(value))
    fitting |= bits(*preferred_type_);
  add_evidence(static_cast<Evidence>(open_ & ~fitting) | some_value);
}

ColumnTyper::Evidence ColumnTyper::find_types_for_text(std::string_view content) const {
  if ((open_ & bits(boolean)) != 0) return parse_boolean(content) ? bits(boolean) : 0;
  if ((open_ & bits(json)) != 0) {
    // Empty text would become NULL in a nullable column.
    const bool is_storable =
        content.contains("\\u") ? check_json(content) != JsonCheck::unstorable : not_null_ || !content.empty();
    return is_storable ? bits(json) : 0;
  }
  const auto time = (open_ & bits(date, timestamptz)) != 0 ? parse_time(content) : std::nullopt;
  if (!time) return 0;
  return time->is_date ? bits(date, timestamptz) : bits(timestamptz);
}

/// SQLite compares a foreign key under its parent's affinity, so the text '1' references the integer 1.
bool ColumnTyper::fits_preferred_type(const Value& value) const {
  if (other_type_name_ == time_type_name) return value.kind() == ValueKind::text && parse_time_of_day(value.as_bytes());
  if (preferred_type_ == other) return is_uuid(value);
  if (value.kind() == ValueKind::bytes || preferred_type_ == bytes) return false;
  Converter converter({.family = preferred_type_.value_or(text)});
  const std::optional<Value> converted = converter.convert(value);
  return converted && !converted->is_null() && to_text(*converted) == to_text(value);
}

}  // namespace rowtide::sqlite

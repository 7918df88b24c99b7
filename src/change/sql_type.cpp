#include "change/sql_type.hpp"

#include <map>
#include <string>

#include "change/text.hpp"

namespace rowtide {
namespace {

SqlType find_base_type(std::string_view name) {
  using Kind = SqlType::Kind;
  static const std::map<std::string_view, SqlType> types{
      {"boolean", {Type::boolean}},
      {"bool", {Type::boolean}},
      {"smallint", {Type::integer, Kind::int2}},
      {"int2", {Type::integer, Kind::int2}},
      {"integer", {Type::integer, Kind::int4}},
      {"int", {Type::integer, Kind::int4}},
      {"int4", {Type::integer, Kind::int4}},
      {"bigint", {Type::integer}},
      {"int8", {Type::integer}},
      {"real", {Type::real, Kind::float4}},
      {"float4", {Type::real, Kind::float4}},
      {"double precision", {Type::real}},
      {"float8", {Type::real}},
      {"numeric", {Type::numeric}},
      {"decimal", {Type::numeric}},
      {"date", {Type::date}},
      {"timestamp", {Type::timestamp}},
      {"timestamp without time zone", {Type::timestamp}},
      {"timestamptz", {Type::timestamptz}},
      {"timestamp with time zone", {Type::timestamptz}},
      {"json", {Type::json, Kind::json_text}},
      {"jsonb", {Type::json}},
      {"bytea", {Type::bytes}},
      {"text", {Type::text}},
      {"varchar", {Type::text}},
      {"character varying", {Type::text}},
      {"character", {Type::text}},
      {"bpchar", {Type::text}},
      {"name", {Type::text, Kind::name}},
      {"uuid", {Type::other, Kind::uuid}},
      {"time", {Type::other, Kind::time}},
      {"time without time zone", {Type::other, Kind::time}},
      {"interval", {Type::other, Kind::interval}},
  };
  if (const auto type = types.find(name.starts_with("interval ") ? "interval" : name); type != types.end())
    return type->second;
  const std::string_view unqualified = name.substr(name.rfind('.') + 1);
  const bool is_text_like = unqualified == "citext" || unqualified == "ltree" || unqualified == "hstore" ||
                            unqualified == "tsvector" || unqualified == "xml";
  return {.kind = is_text_like ? Kind::text_like : Kind::plain};
}

}  // namespace

SqlType SqlType::parse(std::string_view name) {
  const bool is_array = name.ends_with("[]");
  while (name.ends_with("[]")) name.remove_suffix(2);
  const std::size_t open = name.find('(');
  const std::size_t close = name.find(')', open);
  std::string base(name);
  std::string modifiers;
  if (close != std::string_view::npos) {
    modifiers = name.substr(open + 1, close - open - 1);
    std::erase(modifiers, ' ');
    base.erase(open, close - open + 1);
  }
  SqlType type = find_base_type(base);
  const std::vector<std::string_view> numbers = split(modifiers, ',');
  type.precision = parse_number<int>(numbers.front());
  if (numbers.size() > 1) type.scale = parse_number<int>(numbers[1]).value_or(0);
  type.is_array = is_array;
  return type;
}

SqlType SqlType::from_column(const Column& column) {
  return column.sql_type.empty() ? SqlType{.family = column.type} : parse(column.sql_type);
}

std::string_view postgres_type(Type type) {
  switch (type) {
    case Type::boolean: return "boolean";
    case Type::integer: return "bigint";
    case Type::real: return "double precision";
    case Type::numeric: return "numeric";
    case Type::date: return "date";
    case Type::timestamp: return "timestamp";
    case Type::timestamptz: return "timestamptz";
    case Type::json: return "jsonb";
    case Type::bytes: return "bytea";
    default: return "text";
  }
}

}  // namespace rowtide

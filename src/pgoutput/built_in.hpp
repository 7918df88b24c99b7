// The types whose object ids are the same on every server, and whose binary form is known.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "rowtide/pgoutput/types.hpp"

namespace rowtide::pgoutput {

/// How a binary form is laid out.
enum class Layout : std::uint8_t {
  boolean,
  int2,
  int4,
  int8,
  oid,
  float4,
  float8,
  numeric,
  date,
  timestamp,
  time,
  uuid,
  bytea,
  jsonb,
  text,
};

struct BuiltInType {
  std::string_view name;
  Oid id;
  Oid array_id;
  Type family;
  Layout layout;
};

inline constexpr auto built_in_types = std::to_array<BuiltInType>({
    {"bool", 16, 1000, Type::boolean, Layout::boolean},
    {"bytea", 17, 1001, Type::bytes, Layout::bytea},
    {"name", 19, 1003, Type::text, Layout::text},
    {"int8", 20, 1016, Type::integer, Layout::int8},
    {"int2", 21, 1005, Type::integer, Layout::int2},
    {"int4", 23, 1007, Type::integer, Layout::int4},
    {"text", 25, 1009, Type::text, Layout::text},
    {"oid", 26, 1028, Type::integer, Layout::oid},
    {"json", 114, 199, Type::json, Layout::text},
    {"float4", 700, 1021, Type::real, Layout::float4},
    {"float8", 701, 1022, Type::real, Layout::float8},
    {"bpchar", 1042, 1014, Type::text, Layout::text},
    {"varchar", 1043, 1015, Type::text, Layout::text},
    {"date", 1082, 1182, Type::date, Layout::date},
    {"time", 1083, 1183, Type::other, Layout::time},
    {"timestamp", 1114, 1115, Type::timestamp, Layout::timestamp},
    {"timestamptz", 1184, 1185, Type::timestamptz, Layout::timestamp},
    {"numeric", 1700, 1231, Type::numeric, Layout::numeric},
    {"uuid", 2950, 2951, Type::other, Layout::uuid},
    {"jsonb", 3802, 3807, Type::json, Layout::jsonb},
});

/// Every enum travels as its label.
inline constexpr BuiltInType any_enum{"anyenum", 3500, 0, Type::text, Layout::text};

}  // namespace rowtide::pgoutput

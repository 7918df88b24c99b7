// Relations as JSON, where they are stored or sent. Members that are missing read as their defaults.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "rowtide/relation.hpp"

// NOLINTBEGIN(readability-identifier-naming): the library's names.
template <typename Item>
struct nlohmann::adl_serializer<std::optional<Item>> {
  static void to_json(json& out, const std::optional<Item>& item) { out = item ? json(*item) : json(); }
  static void from_json(const json& in, std::optional<Item>& item) {
    item = in.is_null() ? std::nullopt : std::optional{in.get<Item>()};
  }
};
// NOLINTEND(readability-identifier-naming)

namespace rowtide {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Column, name, type, sql_type, origin, element, number, earlier_value,
                                                expression, not_null)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(UserType, kind, schema, name, parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Partition, name, key, bound, parent, parent_key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Relation, schema, table, columns, key, id, full_identity, types,
                                                partitions, parents, is_sql_ascii, time_zone)

}  // namespace rowtide

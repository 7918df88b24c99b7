#include "sinks/postgres/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "change/hash.hpp"
#include "change/text.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::size_t longest_name = 63;
constexpr std::array<std::string_view, 6> system_columns{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};

std::string substitute(std::string_view name) {
  const std::string suffix = fmt::format("_{:08x}", static_cast<std::uint32_t>(stable_hash(name)));
  std::string_view start = name.substr(0, longest_name - suffix.size());
  while (!is_clean_text(start)) start.remove_suffix(1);
  return std::string(start) + suffix;
}

}  // namespace

std::string table_name(std::string_view name) {
  return name.empty() || name.size() > longest_name ? substitute(name) : std::string(name);
}

std::string column_name(std::string_view name) {
  return std::ranges::contains(system_columns, name) ? substitute(name) : table_name(name);
}

const std::string& schema_for(const Plan& plan, const Relation& relation) {
  return plan.keeps_schemas && relation.id != 0 ? relation.schema : plan.schema;
}

std::string label(const Plan& plan, const std::string& schema, const std::string& table) {
  return schema == plan.schema ? table : schema + '.' + table;
}

std::string label(const Plan& plan, const Relation& relation) {
  return label(plan, schema_for(plan, relation), table_name(relation.table));
}

std::string qualified(std::string_view schema, std::string_view table) {
  return quote_name(schema) + '.' + quote_name(table);
}

}  // namespace rowtide::postgres

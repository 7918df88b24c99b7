#pragma once

#include <string>
#include <string_view>

#include "config/plan.hpp"

namespace rowtide::postgres {

/// The name itself, or a stable and distinct substitute if PostgreSQL cannot take it.
std::string table_name(std::string_view name);
std::string column_name(std::string_view name);

/// The schema that a relation goes to.
const std::string& schema_for(const Plan& plan, const Relation& relation);
/// What logs, metrics and rowtide's own tables call a table: its name, after its schema if that is not the plan's.
std::string label(const Plan& plan, const std::string& schema, const std::string& table);
std::string label(const Plan& plan, const Relation& relation);

/// `"schema"."table"`
std::string qualified(std::string_view schema, std::string_view table);

/// The column that `deletes: mark` sets.
constexpr std::string_view deleted_at_column = "_deleted_at";

}  // namespace rowtide::postgres

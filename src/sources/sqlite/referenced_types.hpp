#pragma once

#include "catalog/schema.hpp"
#include "config/plan.hpp"
#include "sources/sqlite/database.hpp"

namespace rowtide::sqlite {

/// Sets ColumnSchema::referenced_type for each column of a foreign key.
void resolve_referenced_types(const Database& database, const Plan& plan, Schema& schema);

}  // namespace rowtide::sqlite

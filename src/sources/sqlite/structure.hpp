#pragma once

#include "config/plan.hpp"
#include "pipeline/structure.hpp"
#include "sources/sqlite/database.hpp"

namespace rowtide::sqlite {

/// Of the tables that the plan selects.
Structure read_structure(const Database& database, const Plan& plan);

}  // namespace rowtide::sqlite

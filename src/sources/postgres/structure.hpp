#pragma once

#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "pipeline/structure.hpp"

namespace rowtide::pgsource {

/// Of the tables that the plan selects.
Structure read_structure(pg::Connection& connection, const Plan& plan);

}  // namespace rowtide::pgsource

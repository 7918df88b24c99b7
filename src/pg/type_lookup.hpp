#pragma once

#include <optional>

#include "pg/connection.hpp"
#include "rowtide/pgoutput/types.hpp"

namespace rowtide::pg {

std::optional<pgoutput::TypeFacts> look_up_type(Connection& connection, pgoutput::Oid type);

}  // namespace rowtide::pg

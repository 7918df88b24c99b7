// Whether a server and a plan are fit for replication.
#pragma once

#include "catalog/finding.hpp"
#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "sources/postgres/slot.hpp"

namespace rowtide::pgsource {

/// Throws unless the server can decode its log for this role.
void throw_unless_logical(pg::Connection& connection);

/// Throws if the server would count rowtide's replication connection as a synchronous standby.
void throw_if_synchronous_standby(pg::Connection& connection);
void throw_if_two_phase(const std::optional<Slot>& slot);

/// For a pipeline's first run: throws if the plan names tables that do not exist, or has rules that cannot be applied.
void check_selection(pg::Connection& connection, const Plan& plan, bool streaming);

/// All of that and more, for `doctor`. Changes nothing.
Findings diagnose(const Plan& plan);

}  // namespace rowtide::pgsource

// Whether a plan fits the database that it is about to be used on.
#pragma once

#include "catalog/finding.hpp"
#include "catalog/schema.hpp"
#include "config/plan.hpp"
#include "rowtide/error.hpp"

namespace rowtide {

/// Drift and configuration faults. Run at the start, and whenever the schema changes.
Findings check_source(const Plan& plan, const Schema& schema);

/// The part of that which is the configuration's fault, not drift.
Findings check_rules(const Plan& plan, const Schema& schema);

/// Likely slips of the pen. Run only at the start: a table that the application drops later is no reason to stop.
Findings check_selection(const Plan& plan, const Schema& schema);

void throw_if_errors(const Findings& findings, ErrorKind kind);

}  // namespace rowtide

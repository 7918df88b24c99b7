#pragma once

#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pipeline/status.hpp"
#include "rowtide/relation.hpp"

namespace rowtide::events {

/// What the state folder tells of a pipeline whose target cannot be read back.
TargetStatus read_status(const Plan& plan, const std::string& source_identity, const std::string& target_identity,
                         const std::vector<RelationPtr>& relations);

}  // namespace rowtide::events

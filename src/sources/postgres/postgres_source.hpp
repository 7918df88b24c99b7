#pragma once

#include <memory>

#include "config/plan.hpp"
#include "pipeline/pipeline.hpp"
#include "pipeline/source.hpp"

namespace rowtide::pgsource {

/// Connects to `plan.source`.
std::unique_ptr<Source> make_source(const Plan& plan, Attempt attempt);

}  // namespace rowtide::pgsource

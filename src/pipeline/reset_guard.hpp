#pragma once

#include <cstdint>

#include "config/plan.hpp"

namespace rowtide {

/// Throws if following a replaced source would lose over half of the rows copied, unless the user accepts that.
void guard_against_reset(const Plan& plan, std::uint64_t lost, std::uint64_t copied);

}  // namespace rowtide

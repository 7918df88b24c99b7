#pragma once

#include <memory>

#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::postgres {

SinkTraits get_traits(const Plan& plan);

/// Connects to `plan.target`.
std::unique_ptr<Sink> make_sink(const Plan& plan, Metrics& metrics);

}  // namespace rowtide::postgres

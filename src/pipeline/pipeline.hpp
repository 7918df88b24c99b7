// The one loop that serves every source and sink.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pipeline/sink.hpp"
#include "pipeline/source.hpp"

namespace rowtide {

enum class Attempt : std::uint8_t { first, retry };

/// Both are called again after each passing fault.
struct Endpoints {
  std::function<std::unique_ptr<Source>(Attempt)> source;
  std::function<std::unique_ptr<Sink>()> sink;
};

/// Returns the number of rows in quarantine once caught up, unless the plan follows. Throws Stopped when a stop is
/// requested, and Error if a one-shot run leaves a selected table stale.
std::uint64_t run_pipeline(const Plan& plan, const Endpoints& endpoints, Metrics& metrics);

}  // namespace rowtide

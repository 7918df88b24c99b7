#pragma once

#include <functional>
#include <memory>

#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::jetstream {

/// Makes the sink of each attempt. It publishes events for any consumer, and beside them a feed for workers.
std::function<std::unique_ptr<Sink>()> sink_maker(const Plan& plan, Metrics& metrics);

/// The source's own memo within the one that a publisher has stored.
std::optional<std::string> get_source_memo(const Plan& plan, const std::optional<std::string>& stored_memo);

}  // namespace rowtide::jetstream

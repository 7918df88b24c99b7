#pragma once

#include <memory>

#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pipeline/source.hpp"
#include "sources/jetstream/worker.hpp"

namespace rowtide::jetstream {

/// A worker. Each publisher's rows go through a sink of their own, from `make_sink`, which stores how far that feed is
/// applied. The pipeline's sink stores only where to read on in the stream.
std::unique_ptr<Source> make_source(const Plan& plan, Metrics& metrics, SinkMaker make_sink);

}  // namespace rowtide::jetstream

// The one place that picks a source and a sink from their addresses.
#pragma once

#include <optional>
#include <string>

#include "config/load.hpp"
#include "observe/metrics.hpp"
#include "pipeline/pipeline.hpp"
#include "sources/jetstream/branches.hpp"

namespace rowtide::cli {

/// Nothing if the source is not SQLite.
std::optional<Schema> sqlite_schema(const std::string& source);

/// The plan, once it has been found to name tables that exist.
Plan checked_plan(const Options& options);

Endpoints endpoints_for(const Plan& plan, Metrics& metrics);

/// The publishers that a worker has applied anything of.
std::vector<jetstream::Branch> branches_of(const Plan& worker);

}  // namespace rowtide::cli

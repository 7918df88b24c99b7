#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::jetstream {

using SinkMaker = std::function<std::unique_ptr<Sink>(const Plan&, Metrics&)>;

/// What all the lanes of a worker share.
struct Worker {
  const Plan& plan;
  Metrics& metrics;
  SinkMaker make_sink;
  std::filesystem::path state_folder;
  /// The tables that the plan names, and no publisher has been seen to have.
  std::vector<std::string> unseen_tables = plan.named_tables;
};

}  // namespace rowtide::jetstream

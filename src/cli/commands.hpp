// One function for each command. Each returns the exit status.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "config/load.hpp"
#include "pipeline/pipeline.hpp"

namespace rowtide::cli {

enum class Exit : std::uint8_t { done = 0, failed = 1, bad_usage = 2 };

struct Arguments {
  Options options;
  std::string metrics_address;
  bool json = false;
  bool dry_run = false;
  bool allow_incomplete = false;
  bool repair = false;
  bool indexes = false;
  bool watch = false;
  std::vector<std::filesystem::path> records;
};

Exit sync(const Arguments& arguments);
Exit migrate(const Arguments& arguments);
Exit cutover(const Arguments& arguments);
Exit doctor(const Arguments& arguments);
Exit detach(const Arguments& arguments);
/// Prints the differences, and fails if there are any.
Exit verify(const Arguments& arguments);
Exit status(const Arguments& arguments);
Exit quarantine_list(const Arguments& arguments);
Exit quarantine_retry(const Arguments& arguments);
Exit init(const Arguments& arguments);
Exit catalog_capture(const Arguments& arguments);
Exit catalog_check(const Arguments& arguments);

}  // namespace rowtide::cli

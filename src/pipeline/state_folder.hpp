#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "change/file.hpp"
#include "config/plan.hpp"

namespace rowtide {

/// A short name for the pipeline from `source_identity`, the same for every target.
std::string pipeline_id(const Plan& plan, const std::string& source_identity);

/// A short name for the pipeline from `source_identity` to `target_identity`.
std::string folder_name(const Plan& plan, const std::string& source_identity, const std::string& target_identity);

/// The folder with that name, if a run has made it.
std::optional<std::filesystem::path> find_state_folder(const Plan& plan, const std::string& name);

/// Whether a process holds the folder. Asking takes no lock, so it cannot turn a starting run away.
bool is_in_use(const std::filesystem::path& state_folder);

enum class StateRole : std::uint8_t {
  /// The state can be rebuilt by comparing the source with the target.
  cache,
  /// Nothing else records what was delivered.
  only_record,
};

/// One pipeline's private folder, locked against other processes for as long as this lives.
class StateFolder {
 public:
  StateFolder(const Plan& plan, const std::string& source_identity, const std::string& target_identity, StateRole role);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  File lock_;
};

}  // namespace rowtide

#include "events/status.hpp"

#include <filesystem>
#include <map>

#include "change/fail.hpp"
#include "events/checkpoint.hpp"
#include "pipeline/state_folder.hpp"

namespace rowtide::events {
namespace {

TablePhase phase_of(Need need) {
  if (need == Need::changes) return TablePhase::current;
  return need == Need::rest_of_load ? TablePhase::loading : TablePhase::waiting;
}

}  // namespace

TargetStatus read_status(const Plan& plan, const std::string& source_identity, const std::string& target_identity,
                         const std::vector<RelationPtr>& relations) {
  const auto folder = find_state_folder(plan, folder_name(plan, source_identity, target_identity));
  TargetStatus status{.identity = target_identity, .running = folder && is_in_use(*folder)};
  std::map<std::string, TablePhase> phases;
  if (folder && std::filesystem::exists(*folder / checkpoint_file)) {
    const std::optional<Checkpoint> checkpoint = Checkpoint::read(*folder / checkpoint_file);
    if (!checkpoint) {
      fail(ErrorKind::failed, "the state in {} is damaged. Run sync with --recopy to deliver every row again",
           folder->string());
    }
    for (const auto& [name, need] : checkpoint->tables) phases[label(plan, name)] = phase_of(need);
    status.position = checkpoint->position;
    status.last_commit = std::chrono::floor<Instant::duration>(
        std::chrono::file_clock::to_sys(std::filesystem::last_write_time(*folder / checkpoint_file)));
  }
  for (const RelationPtr& relation : relations) {
    const std::string name = label(plan, name_of(*relation));
    status.tables.push_back({.name = name, .phase = phases[name]});
  }
  return status;
}

}  // namespace rowtide::events

// Replication slots, as the source lists them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pg/connection.hpp"

namespace rowtide::pgsource {

struct Slot {
  std::string name;
  Lsn acknowledged{};
  bool active = false;
  /// The server has removed log that the slot needs.
  bool lost = false;
  std::uint64_t retained_bytes = 0;
  bool is_two_phase = false;
};

/// The name of the slot and the publication that rowtide makes for the pipeline with that state folder.
std::string own_name(const Plan& plan, const std::filesystem::path& state_folder);
inline std::string slot_name(const Plan& plan, const std::string& own) { return plan.slot.empty() ? own : plan.slot; }
/// The names of the slots and publications that rowtide made in this database to last.
std::vector<std::string> own_names(pg::Connection& connection);

std::optional<Slot> find_slot(pg::Connection& connection, const std::string& name);
/// Those that rowtide made in this database to last.
std::vector<Slot> own_slots(pg::Connection& connection);

/// Waits a moment for the server to notice that an earlier run has gone. Throws if the slot stays in use.
std::optional<Slot> find_idle_slot(pg::Connection& connection, const std::string& name);

/// Drops the publications of runs that were to leave nothing behind, but were killed.
void drop_orphaned_publications(pg::Connection& connection);

/// Drops a slot and the publication of the same name, if they exist. Returns a line on each.
std::vector<std::string> drop_own(pg::Connection& connection, const std::string& name);

/// A position after every transaction that has committed by now, which the stream is sure to reach soon.
Lsn end_of_log(pg::Connection& connection);

/// Whether a published table is being written, or the slot holds a change to one that was committed after `since`.
bool has_writes(pg::Connection& connection, const std::string& slot, const std::string& publication, Lsn since);

}  // namespace rowtide::pgsource

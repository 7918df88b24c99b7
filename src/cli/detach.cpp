#include <fmt/format.h>

#include "change/fail.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "observe/log.hpp"
#include "pipeline/state_folder.hpp"
#include "sources/postgres/slot.hpp"
#include "sources/postgres/source_catalog.hpp"

#include <algorithm>

namespace rowtide::cli {
namespace {

/// The name of the slot and publication that the arguments mean, or empty if there is none.
std::string choose_pipeline(pg::Connection& source, const Plan& plan) {
  const std::vector<std::string> names = pgsource::own_names(source);
  if (std::ranges::contains(names, plan.slot)) return plan.slot;
  if (!plan.ephemeral) {
    try {
      Metrics unused;
      return pgsource::own_name(
          plan, folder_name(plan, pg::database_identity(source), endpoints_for(plan, unused).sink()->identity()));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::usage) throw;
      fail(error.kind(), "{}. Or give detach the source alone", error.what());
    }
  }
  if (names.size() > 1) {
    fail(ErrorKind::usage, "{} pipelines read this source. Give the target too, or choose one with --slot: {}",
         names.size(), fmt::join(names, ", "));
  }
  return names.empty() ? "" : names.front();
}

}  // namespace

Exit detach(const Arguments& arguments) {
  const Plan plan = checked_plan(arguments.options);
  std::vector<std::string> dropped;
  if (plan.source_kind == SourceKind::postgres) {
    pg::Connection source = pgsource::connect(plan);
    pgsource::drop_orphaned_publications(source);
    dropped = pgsource::drop_own(source, choose_pipeline(source, plan));
  }
  if (dropped.empty()) dropped.emplace_back("the source has nothing of this pipeline's");
  fmt::print("{}\n", fmt::join(dropped, "\n"));
  return Exit::done;
}

}  // namespace rowtide::cli

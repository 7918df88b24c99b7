#include <fmt/format.h>

#include "change/fail.hpp"
#include "cli/build_report.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "cli/signals.hpp"
#include "observe/log.hpp"
#include "pg/address.hpp"
#include "pipeline/state_folder.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::cli {
namespace {

/// How long the source must stand still, once the copy has caught up.
constexpr std::chrono::seconds quiet_time{1};

void require_readable(const Sequence& sequence) {
  if (sequence.value) return;
  fail(ErrorKind::failed, "the source's sequence {}.{} cannot be read. Grant SELECT on it", sequence.schema,
       sequence.name);
}

Structure read_whole_structure(Source& source) {
  Structure structure = source.structure();
  for (const Sequence& sequence : structure.sequences) require_readable(sequence);
  for (const TableStructure& table : structure.tables) {
    for (const Counter& counter : table.counters) require_readable(counter.sequence);
  }
  return structure;
}

void finish_copy(const Arguments& arguments, const Plan& plan, const Endpoints& endpoints, Source& source,
                 Metrics& metrics) {
  const auto has_changed = source.watch(folder_name(plan, source.identity(), endpoints.sink()->identity()));
  const auto require_still = [&] {
    if (has_changed())
      fail(ErrorKind::failed, "the source is still changing. Stop the application, then run cutover again");
  };
  if (const std::uint64_t rows = run_pipeline(plan, endpoints, metrics); rows != 0) {
    fail(ErrorKind::failed, "{} in quarantine. The table {} has each reason; remove the cause and run cutover again",
         log::count(rows, "row"), plan.quarantine_name());
  }
  pause_for(quiet_time);
  require_still();
  if (verify(arguments) != Exit::done) {
    require_still();
    fail(ErrorKind::failed, "the copy differs from the source. Run `rowtide verify --repair`, then cutover again");
  }
  const auto check_before_commit = [&](const postgres::BuildReport& report) {
    if (!report.rejected.empty() && !arguments.allow_incomplete) {
      fail(ErrorKind::failed,
           "the target rejected {}: {}. The cutover was rolled back, and the pipeline can continue. Remove the causes, "
           "or accept these omissions with --allow-incomplete",
           log::count(report.rejected.size(), "statement"), fmt::join(report.rejected, "; "));
    }
    require_still();
  };
  print(postgres::cut_over(plan, source.identity(), read_whole_structure(source), false, check_before_commit), false);
}

}  // namespace

Exit cutover(const Arguments& arguments) {
  stop_on_signals(Exit::failed);
  const Plan plan = checked_plan(arguments.options);
  if (!pg::Address::resembles(plan.target)) fail(ErrorKind::usage, "cutover needs a PostgreSQL URL as its target");
  if (!plan.instance.empty()) {
    fail(ErrorKind::usage,
         "tables that instances share cannot be cut over. Copy this source to a --schema of its own, with no instance");
  }
  Metrics metrics;
  const Endpoints endpoints = endpoints_for(plan, metrics);
  const std::unique_ptr<Source> source = endpoints.source(Attempt::first);
  try {
    if (postgres::is_cut_over(plan, source->identity())) {
      log::info("this pipeline has been cut over already");
    } else if (arguments.dry_run) {
      print(postgres::cut_over(plan, source->identity(), read_whole_structure(*source), true, {}), true);
    } else {
      finish_copy(arguments, plan, endpoints, *source, metrics);
    }
  } catch (const Stopped&) {
    fail(ErrorKind::failed, "stopped before the cutover; the pipeline can carry on");
  }
  if (arguments.dry_run) return Exit::done;
  if (plan.source_kind == SourceKind::postgres) detach(arguments);
  log::info("the application can now use the target");
  return Exit::done;
}

}  // namespace rowtide::cli

#include "events/status.hpp"

#include <unistd.h>

#include <cstdio>
#include <ranges>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "cli/signals.hpp"
#include "cli/status_view.hpp"
#include "observe/log.hpp"
#include "pipeline/state_folder.hpp"
#include "pipeline/stop.hpp"
#include "sinks/jetstream/stream_sink.hpp"
#include "sinks/postgres/inspector.hpp"
#include "sinks/postgres/postgres_sink.hpp"
#include "sources/postgres/position_check.hpp"
#include "sources/postgres/postgres_source.hpp"
#include "sources/postgres/source_catalog.hpp"
#include "sources/sqlite/sqlite_source.hpp"

namespace rowtide::cli {
namespace {

constexpr std::chrono::seconds watch_interval{2};
constexpr std::string_view clear_screen = "\x1b[H\x1b[2J";

TargetStatus read_target(const Plan& plan, const std::string& source, const std::vector<RelationPtr>& relations) {
  if (pg::Address::resembles(plan.target)) return postgres::Inspector(plan, source).status(relations);
  Metrics unused;
  return events::read_status(plan, source, endpoints_for(plan, unused).sink()->identity(), relations);
}

Status read_sqlite(const Plan& plan) {
  Status status{.source = sqlite::identity_of(plan.source)};
  std::vector<RelationPtr> relations;
  for (const auto& table : sqlite::read_schema(plan.source)) {
    const TableRules& rules = plan.rules(table.first);
    if (!rules.enabled) continue;
    relations.push_back(std::make_shared<const Relation>(Relation{.table = clean_text(table.first)}));
    status.classes.push_back(name_of(rules.entry.table_class));
  }
  status.target = read_target(plan, status.source, relations);
  return status;
}

Status read_postgres(const Plan& plan) {
  const std::unique_ptr<Source> source = pgsource::make_source(plan, Attempt::first);
  Status status{.source = source->identity()};
  const std::vector<RelationPtr> relations = source->describe();
  status.target = read_target(plan, status.source, relations);
  status.classes.assign(status.target.tables.size(), "log");
  pg::Connection connection = pgsource::connect(plan);
  const std::string own_name = pgsource::own_name(plan, folder_name(plan, status.source, status.target.identity));
  status.slot = pgsource::find_slot(connection, pgsource::slot_name(plan, own_name));

  Position position = status.target.position;
  if (is_nats(plan.target)) position.memo = jetstream::get_source_memo(plan, position.memo);
  const SinkTraits sink = pg::Address::resembles(plan.target)
                              ? postgres::get_traits(plan)
                              : SinkTraits{.emits_events = plan.format != EventFormat::none};
  const std::set<pgsource::Oid> stale_tables = pgsource::find_stale_tables(connection, plan, own_name, position, sink);
  for (auto [table, relation] : std::views::zip(status.target.tables, relations)) {
    if (table.phase == TablePhase::current && stale_tables.contains(relation->id)) table.phase = TablePhase::doubted;
  }
  return status;
}

Status read_worker(const Plan& plan) {
  Metrics unused;
  Status status{.source = endpoints_for(plan, unused).source(Attempt::first)->identity()};
  status.target = read_target(plan, status.source, {});
  for (const jetstream::Branch& branch : branches_of(plan)) {
    for (TableStatus& table : read_target(branch.plan, branch.identity, branch.relations).tables) {
      if (!branch.plan.instance.empty()) table.name += " (" + branch.plan.instance + ')';
      status.target.tables.push_back(std::move(table));
    }
  }
  status.classes.assign(status.target.tables.size(), "stream");
  return status;
}

Status read_status(const Plan& plan) {
  if (plan.source_kind == SourceKind::stream) return read_worker(plan);
  return plan.source_kind == SourceKind::sqlite ? read_sqlite(plan) : read_postgres(plan);
}

std::string report_on(const Plan& plan, bool json) {
  const Status status = read_status(plan);
  return json ? as_json(status) : as_text(status);
}

/// Returns when nobody reads any more.
void watch(const Plan& plan, bool json) {
  const bool redraws = !json && ::isatty(STDOUT_FILENO) != 0;
  for (;; pause_for(watch_interval)) {
    try {
      const std::string frame =
          fmt::format("{}{}{}", redraws ? clear_screen : "", report_on(plan, json), json ? "" : "\n");
      if (std::fputs(frame.c_str(), stdout) < 0 || std::fflush(stdout) != 0) return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient) throw;
      log::warning("{}; retrying", error.what());
    }
  }
}

}  // namespace

Exit status(const Arguments& arguments) {
  if (arguments.watch) stop_on_signals(Exit::done);
  try {
    const Plan plan = checked_plan(arguments.options);
    if (plan.ephemeral)
      fail(ErrorKind::usage, "a run to stdout keeps no state. Give the pipeline's target, or its --name");
    if (arguments.watch) {
      watch(plan, arguments.json);
    } else {
      fmt::print("{}", report_on(plan, arguments.json));
    }
  } catch (const Stopped&) {
    log::debug("stopped");
  }
  return Exit::done;
}

}  // namespace rowtide::cli

#include <fmt/core.h>

#include "change/fail.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "cli/report.hpp"
#include "cli/signals.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"
#include "sinks/postgres/inspector.hpp"
#include "sinks/postgres/names.hpp"
#include "sources/postgres/postgres_source.hpp"
#include "sources/sqlite/sqlite_source.hpp"

namespace rowtide::cli {
namespace {

using jetstream::Branch;

/// A worker is a pipeline for each of its publishers.
std::vector<Branch> pipelines_of(const Plan& plan) {
  if (!pg::Address::resembles(plan.target))
    fail(ErrorKind::usage, "only a PostgreSQL target has a quarantine. Give its URL after the source");
  if (plan.source_kind == SourceKind::stream) return branches_of(plan);
  return {{.plan = plan,
           .identity = plan.source_kind == SourceKind::sqlite
                           ? sqlite::identity_of(plan.source)
                           : pgsource::make_source(plan, Attempt::first)->identity()}};
}

std::uint64_t count_rows(const std::vector<Branch>& pipelines) {
  std::uint64_t rows = 0;
  for (const Branch& pipeline : pipelines) {
    for (const auto& table : postgres::Inspector(pipeline.plan, pipeline.identity).quarantined()) rows += table.second;
  }
  return rows;
}

void retry(const Branch& pipeline) {
  postgres::Inspector inspector(pipeline.plan, pipeline.identity);
  if (!pipeline.publisher.empty()) {
    const auto counts = inspector.quarantined();
    std::vector<RelationPtr> tables = pipeline.relations;
    std::erase_if(tables,
                  [&](const RelationPtr& table) { return !counts.contains(postgres::label(pipeline.plan, *table)); });
    if (tables.empty()) return;
    jetstream::ask_for_images(pipeline, tables);
    log::info("asked the publisher {} for the rows; they are retried when the worker gets them", pipeline.publisher);
  } else if (inspector.is_running()) {
    log::info("waiting for the running sync to retry the rows");
    inspector.await_retry();
  } else {
    Metrics metrics;
    run_pipeline(pipeline.plan, endpoints_for(pipeline.plan, metrics), metrics);
  }
}

}  // namespace

Exit quarantine_list(const Arguments& arguments) {
  const Plan plan = checked_plan(arguments.options);
  const std::vector<Branch> pipelines = pipelines_of(plan);
  std::uint64_t rows = 0;
  if (arguments.json) fmt::print(R"({{"rows":[)");
  std::uint64_t dependent_count = 0;
  const auto print = [&](const std::string& table, const postgres::QuarantinedRow& row) {
    const bool is_dependent = row.role == postgres::RowRole::dependent;
    dependent_count += is_dependent ? 1 : 0;
    if (arguments.json) {
      fmt::print(R"({}{{"table":{},"key":{},"reason":{},"dependent":{},"quarantined_at":{},"values":{}}})",
                 rows == 0 ? "" : ",", json_string(table), json_string(row.key), json_string(row.reason), is_dependent,
                 json_time(row.since), row.values);
    } else {
      fmt::print("{}\t{}\t{}\n", log::printable(table), log::printable(row.key), log::printable(row.reason));
    }
    ++rows;
  };
  for (const Branch& pipeline : pipelines) postgres::Inspector(pipeline.plan, pipeline.identity).read_quarantine(print);
  if (arguments.json) fmt::print("]}}\n");
  log::info("{} in quarantine{}", log::count(rows, "row"),
            dependent_count != 0 ? fmt::format(", {} only through a reference to another", dependent_count) : "");
  return Exit::done;
}

Exit quarantine_retry(const Arguments& arguments) {
  stop_on_signals(Exit::failed);
  try {
    const Plan plan = checked_plan(arguments.options);
    const std::vector<Branch> pipelines = pipelines_of(plan);
    const std::uint64_t retried = count_rows(pipelines);
    if (retried != 0) std::ranges::for_each(pipelines, retry);
    const std::uint64_t left = count_rows(pipelines);
    if (arguments.json) {
      fmt::print("{{\"retried\":{},\"quarantined\":{}}}\n", retried, left);
    } else {
      fmt::print("{} retried, {} still in quarantine\n", log::count(retried, "row"), left);
    }
    return left == 0 ? Exit::done : Exit::failed;
  } catch (const Stopped&) {
    fail(ErrorKind::failed, "stopped before the retry was done. Run this again");
  }
}

}  // namespace rowtide::cli

#include <fmt/format.h>

#include <chrono>
#include <cstdio>

#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "cli/signals.hpp"
#include "events/outlet.hpp"
#include "observe/log.hpp"
#include "observe/metrics_server.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::cli {
namespace {

void summarise(std::FILE* out, const RowCounts& rows, std::chrono::duration<double> took, bool json) {
  if (json) {
    fmt::print(
        out,
        R"({{"inserted":{},"updated":{},"deleted":{},"quarantined":{},"audit_finds":{},"missing":{},"seconds":{:.3f}}})"
        "\n",
        rows.inserted, rows.updated, rows.deleted, rows.quarantined, rows.audit_finds, rows.missing, took.count());
    return;
  }
  const std::string line =
      fmt::format("{} inserted, {} updated, {} deleted{} in {:.1f} s", log::count(rows.inserted, "row"),
                  fmt::group_digits(rows.updated), fmt::group_digits(rows.deleted),
                  rows.audit_finds != 0 ? fmt::format(" ({} found by the audit)", rows.audit_finds) : "", took.count());
  // Everything on stderr keeps to the log's format.
  if (out == stderr) return log::write(log::Level::info, line);
  fmt::print(out, "{}\n", line);
}

}  // namespace

Exit sync(const Arguments& arguments) {
  const auto started = std::chrono::steady_clock::now();
  const Exit on_signal = arguments.options.follows ? Exit::done : Exit::failed;
  stop_on_signals(on_signal);
  Metrics metrics;
  Exit status = Exit::done;
  std::optional<std::uint64_t> in_quarantine;
  std::FILE* results = stdout;
  bool resumable = true;
  try {
    const Plan plan = checked_plan(arguments.options);
    if (plan.target == "-") results = stderr;
    resumable = !plan.ephemeral;
    std::optional<MetricsServer> server;
    if (arguments.options.follows && !arguments.metrics_address.empty()) {
      server.emplace(arguments.metrics_address, metrics, plan.metrics_prefix, plan.instance);
    }
    in_quarantine = run_pipeline(plan, endpoints_for(plan, metrics), metrics);
    if (*in_quarantine != 0) {
      log::write(log::Level::error, fmt::format("{} in quarantine. `rowtide quarantine list` and the table {} have "
                                                "each reason; remove the cause and run again",
                                                log::count(*in_quarantine, "row"), plan.quarantine_name()));
      status = Exit::failed;
    }
  } catch (const events::ReaderLeft&) {
    if (!resumable) return Exit::done;
    log::write(log::Level::error, "the reader has closed stdout. The next run sends every event that it had not read");
    return Exit::failed;
  } catch (const Stopped&) {
    log::info("stopped{}", resumable ? "; the next run carries on from here" : "");
    status = on_signal;
  }
  RowCounts rows = metrics.total();
  rows.quarantined = in_quarantine.value_or(rows.quarantined);
  summarise(results, rows, std::chrono::steady_clock::now() - started, arguments.json);
  return status;
}

}  // namespace rowtide::cli

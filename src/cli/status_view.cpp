#include "cli/status_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "change/time_text.hpp"
#include "cli/report.hpp"
#include "observe/log.hpp"

namespace rowtide::cli {
namespace {

using namespace std::chrono_literals;
using Lag = std::optional<std::chrono::milliseconds>;

constexpr const char* unknown = "-";

std::string_view name_of(TablePhase phase) {
  constexpr std::array<std::string_view, 4> names{"waiting", "loading", "current", "doubted"};
  return names.at(static_cast<std::size_t>(phase));
}

/// Tables move together, once they have been copied.
Lag lag_of(const TableStatus& table, const TargetStatus& target) {
  return table.phase == TablePhase::current ? target.lag : std::nullopt;
}

std::string span_text(std::chrono::milliseconds span) {
  if (span >= 48h) return fmt::format("{} days", span / 24h);
  if (span >= 2h) return fmt::format("{} h", span / 1h);
  if (span >= 2min) return fmt::format("{} min", span / 1min);
  return fmt::format("{:.1f} s", std::chrono::duration<double>(span).count());
}

std::string age_text(std::optional<Instant> time) {
  if (!time) return unknown;
  return span_text(std::max(std::chrono::floor<std::chrono::milliseconds>(now() - *time), 0ms)) + " ago";
}

std::string count_text(const std::optional<RowCount>& count) {
  return count ? fmt::format("{}{}", count->is_estimate ? "~" : "", fmt::group_digits(count->rows)) : unknown;
}

std::string state_text(const TargetStatus& target) {
  if (target.running) return target.lag ? "running, lag " + span_text(*target.lag) : "running";
  return target.last_commit ? "stopped, last commit " + age_text(target.last_commit) : "has not run";
}

std::string slot_text(const pgsource::Slot& slot) {
  if (slot.lost) return "has lost WAL that it needs; run sync with --recopy";
  return fmt::format("holds {:.1f} MB of WAL", static_cast<double>(slot.retained_bytes) / 1e6);
}

std::string tables_text(const Status& status) {
  std::vector<std::array<std::string, 7>> lines{
      {"TABLE", "CLASS", "PHASE", "ROWS", "LAG", "LAST CHANGE", "QUARANTINED"}};
  for (std::size_t index = 0; index < status.classes.size(); ++index) {
    const TableStatus& table = status.target.tables[index];
    const Lag lag = lag_of(table, status.target);
    lines.push_back({log::printable(table.name), std::string(status.classes[index]), std::string(name_of(table.phase)),
                     count_text(table.count), lag ? span_text(*lag) : unknown, age_text(table.last_change),
                     count_text(RowCount{.rows = table.quarantined})});
  }
  std::size_t name_width = 0;
  for (const auto& line : lines) name_width = std::max(name_width, line.front().size());
  std::string text;
  for (const auto& [name, table_class, phase, rows, lag, change, quarantined] : lines) {
    text += fmt::format("{:{}}  {:13}  {:7}  {:>12}  {:>7}  {:>12}  {:>11}\n", name, name_width, table_class, phase,
                        rows, lag, change, quarantined);
  }
  return text;
}

std::string json_lag(Lag lag) {
  return lag ? fmt::format("{:.3f}", std::chrono::duration<double>(*lag).count()) : "null";
}

std::string json_slot(const std::optional<pgsource::Slot>& slot) {
  if (!slot) return "null";
  return fmt::format(R"({{"name":{},"active":{},"lost":{},"retained_wal_bytes":{}}})", json_string(slot->name),
                     slot->active, slot->lost, slot->retained_bytes);
}

}  // namespace

std::string as_text(const Status& status) {
  std::string text = fmt::format("source  {}\ntarget  {}\nsync    {}\n", log::printable(status.source),
                                 log::printable(status.target.identity), state_text(status.target));
  if (status.slot) text += fmt::format("slot    {} {}\n", status.slot->name, slot_text(*status.slot));
  return text + '\n' + tables_text(status);
}

std::string as_json(const Status& status) {
  const TargetStatus& target = status.target;
  std::vector<std::string> tables;
  for (std::size_t index = 0; index < status.classes.size(); ++index) {
    const TableStatus& table = target.tables[index];
    tables.push_back(fmt::format(R"({{"table":{},"class":"{}","phase":"{}","rows":{},"rows_estimated":{},)"
                                 R"("lag_seconds":{},"last_change":{},"quarantined":{}}})",
                                 json_string(table.name), status.classes[index], name_of(table.phase),
                                 table.count ? std::to_string(table.count->rows) : "null",
                                 table.count && table.count->is_estimate, json_lag(lag_of(table, target)),
                                 json_time(table.last_change), table.quarantined));
  }
  return fmt::format(
      R"({{"source":{},"target":{},"running":{},"lag_seconds":{},"last_commit":{},"slot":{},"tables":[{}]}})"
      "\n",
      json_string(status.source), json_string(target.identity), target.running, json_lag(target.lag),
      json_time(target.last_commit), json_slot(status.slot), fmt::join(tables, ","));
}

}  // namespace rowtide::cli

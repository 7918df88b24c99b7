#include "observe/metrics.hpp"

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "change/text.hpp"

namespace rowtide {
namespace {

std::string label_value(std::string_view text) {
  std::string escaped;
  for (const char letter : clean_text(text)) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped;
}

std::string seconds(Metrics::Clock::duration duration) {
  return fmt::format("{:.3f}", std::chrono::duration<double>(duration).count());
}

}  // namespace

RowCounts& RowCounts::operator+=(const RowCounts& other) {
  inserted += other.inserted;
  updated += other.updated;
  deleted += other.deleted;
  quarantined += other.quarantined;
  audit_finds += other.audit_finds;
  missing += other.missing;
  return *this;
}

void Metrics::count(const std::string& table, const RowCounts& rows) {
  for (Metrics* metrics = this; metrics != nullptr; metrics = metrics->whole_) {
    const std::scoped_lock lock(metrics->mutex_);
    metrics->tables_[table] += rows;
    if (rows.written() != 0) metrics->changes_[table] = Clock::now();
  }
}

std::map<std::string, Metrics::Clock::time_point> Metrics::take_changes() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(changes_, {});
}

void Metrics::pass_started() {
  const std::scoped_lock lock(mutex_);
  pass_started_ = Clock::now();
  if (!behind_since_) behind_since_ = pass_started_;
}

void Metrics::pass_succeeded() {
  const std::scoped_lock lock(mutex_);
  last_pass_ = Clock::now();
  last_pass_duration_ = *last_pass_ - pass_started_;
  behind_since_.reset();
  trouble_.reset();
  ++passes_;
}

void Metrics::pass_failed(std::string reason) {
  const std::scoped_lock lock(mutex_);
  if (!behind_since_) behind_since_ = Clock::now();
  trouble_ = std::move(reason);
  ++failures_;
}

void Metrics::found_idle() {
  const std::scoped_lock lock(mutex_);
  last_pass_ = Clock::now();
  ++passes_;
}

void Metrics::measured(Clock::duration lag, std::optional<std::uint64_t> retained_bytes) {
  const std::scoped_lock lock(mutex_);
  measured_lag_ = lag;
  retained_bytes_ = retained_bytes;
}

void Metrics::count_page_scan() {
  const std::scoped_lock lock(mutex_);
  ++page_scans_;
}

void Metrics::count_unannounced_pages(std::uint64_t pages) {
  const std::scoped_lock lock(mutex_);
  unannounced_pages_ += pages;
}

RowCounts Metrics::total() const {
  const std::scoped_lock lock(mutex_);
  RowCounts sum;
  for (const auto& table : tables_) sum += table.second;
  return sum;
}

std::optional<std::string> Metrics::trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

std::string Metrics::exposition(const std::string& prefix, const std::string& instance) const {
  const RowCounts sum = total();
  const std::scoped_lock lock(mutex_);
  const auto now = Clock::now();
  const std::string labels = fmt::format(R"(instance="{}")", label_value(instance));
  std::string text;
  const auto describe = [&](std::string_view name, std::string_view help) {
    text += fmt::format("# HELP {0}_{1} {2}\n# TYPE {0}_{1} {3}\n", prefix, name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto single = [&](std::string_view name, std::string_view help, const auto& value) {
    describe(name, help);
    text += fmt::format("{}_{}{{{}}} {}\n", prefix, name, labels, value);
  };
  const auto by_table = [&](std::string_view name, std::string_view help, const auto& value_of) {
    describe(name, help);
    for (const auto& [table, rows] : tables_) {
      text += fmt::format("{}_{}{{{},table=\"{}\"}} {}\n", prefix, name, labels, label_value(table),
                          std::invoke(value_of, rows));
    }
  };
  // Nothing is measured during a pass or a fault, so the time that those take is added.
  const std::string lag = seconds(measured_lag_ + (now - behind_since_.value_or(now)));
  single("up", "Whether the latest pass succeeded.", trouble_ ? 0 : 1);
  single("uptime_seconds", "Time since the process started.", seconds(now - started_));
  single("last_pass_duration_seconds", "How long the latest pass with work took.", seconds(last_pass_duration_));
  single("seconds_since_last_pass", "Time since the latest pass; -1 before the first.",
         last_pass_ ? seconds(now - *last_pass_) : "-1");
  single("passes_total", "Passes that succeeded, idle ones included.", passes_);
  single("pass_errors_total", "Passes that failed.", failures_);
  single("lag_seconds", "The age of the oldest commit that the target may lack; 0 when caught up.", lag);
  if (retained_bytes_) single("retained_wal_bytes", "WAL that the source keeps for the slot.", *retained_bytes_);
  single("rows_written_total", "Rows inserted, updated or deleted.", sum.written());
  single("rows_quarantined_total", "Rows that the target refused.", sum.quarantined);
  single("audit_finds_total", "Changes that a class missed and the audit found.", sum.audit_finds);
  single("page_scans_total", "Times that every page of the SQLite file was hashed.", page_scans_);
  single("background_scan_finds_total", "Changed pages that the log had not named.", unannounced_pages_);
  single("rows_missing_total", "Updates and deletes that found no row in the target.", sum.missing);
  by_table("table_rows_written_total", "Rows inserted, updated or deleted.", &RowCounts::written);
  by_table("table_rows_quarantined_total", "Rows that the target refused.", &RowCounts::quarantined);
  by_table("table_audit_finds_total", "Changes that the class missed and the audit found.", &RowCounts::audit_finds);
  by_table("table_lag_seconds", "As lag_seconds: all tables move together.",
           [&](const RowCounts&) -> const std::string& { return lag; });
  return text;
}

}  // namespace rowtide

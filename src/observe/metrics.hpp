#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace rowtide {

struct RowCounts {
  std::uint64_t inserted = 0;
  std::uint64_t updated = 0;
  std::uint64_t deleted = 0;
  std::uint64_t quarantined = 0;
  /// Changes that the table's class missed and the audit found.
  std::uint64_t audit_finds = 0;
  /// Updates and deletes that found no row in the target.
  std::uint64_t missing = 0;

  [[nodiscard]] std::uint64_t written() const { return inserted + updated + deleted; }
  RowCounts& operator+=(const RowCounts& other);
};

/// What a run has done, over all its retries. Safe to use from any thread.
class Metrics {
 public:
  using Clock = std::chrono::steady_clock;

  /// Rows that are counted here are counted in `whole` too.
  explicit Metrics(Metrics* whole = nullptr) : whole_(whole) {}

  /// With no rows, this makes the table known, so that its counters start at zero.
  void count(const std::string& table, const RowCounts& rows);
  /// The source has something that the target lacks, or may have.
  void pass_started();
  void pass_succeeded();
  void pass_failed(std::string reason);
  /// The source was looked at, and has nothing new.
  void found_idle();
  /// What the source says between passes: how far the target is behind, and how much log is kept for it.
  void measured(Clock::duration lag, std::optional<std::uint64_t> retained_bytes);
  /// Every page of a SQLite file was hashed.
  void count_page_scan();
  /// The background scan found changed pages that the log had not named.
  void count_unannounced_pages(std::uint64_t pages);

  /// The tables that were written since the last call, each with the latest time.
  std::map<std::string, Clock::time_point> take_changes();

  [[nodiscard]] RowCounts total() const;
  /// Why the pipeline is not ready, if it is not.
  [[nodiscard]] std::optional<std::string> trouble() const;
  /// Prometheus' text format.
  [[nodiscard]] std::string exposition(const std::string& prefix, const std::string& instance) const;

 private:
  Metrics* whole_;
  mutable std::mutex mutex_;
  std::map<std::string, RowCounts> tables_;
  std::map<std::string, Clock::time_point> changes_;
  Clock::duration measured_lag_{};
  std::optional<std::uint64_t> retained_bytes_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point pass_started_;
  std::optional<Clock::time_point> behind_since_ = started_;
  std::optional<Clock::time_point> last_pass_;
  Clock::duration last_pass_duration_{};
  std::uint64_t passes_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t page_scans_ = 0;
  std::uint64_t unannounced_pages_ = 0;
  std::optional<std::string> trouble_ = "no pass has completed yet";
};

}  // namespace rowtide

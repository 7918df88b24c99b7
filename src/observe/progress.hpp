#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace rowtide {

/// Reports on the load of one table: a status line on a terminal, an occasional log line elsewhere.
class Progress {
 public:
  explicit Progress(std::string table);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `share` is how much of this run's work is done by now, from 0 to 1, if that is known.
  void advance(std::uint64_t rows, std::optional<double> share);
  void finish() const;

 private:
  using Clock = std::chrono::steady_clock;
  [[nodiscard]] double seconds() const;

  std::string table_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point reported_ = started_;
  std::uint64_t rows_ = 0;
};

}  // namespace rowtide

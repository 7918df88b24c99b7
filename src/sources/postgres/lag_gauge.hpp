#pragma once

#include <chrono>
#include <deque>

#include "pg/connection.hpp"
#include "pipeline/source.hpp"

namespace rowtide::pgsource {

/// Tells the lag from where the source's log ended at earlier moments, so that no two clocks are compared.
class LagGauge {
 public:
  /// `delivered` is how far the sink has committed.
  Standing measure(pg::Connection& connection, const std::string& slot, Lsn delivered);

 private:
  struct Probe {
    std::chrono::steady_clock::time_point taken_at;
    Lsn end_of_log;
  };

  /// The last that the sink has reached, and all after it.
  std::deque<Probe> probes_;
};

}  // namespace rowtide::pgsource

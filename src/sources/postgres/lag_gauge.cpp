#include "sources/postgres/lag_gauge.hpp"

namespace rowtide::pgsource {

Standing LagGauge::measure(pg::Connection& connection, const std::string& slot, Lsn delivered) {
  const auto now = std::chrono::steady_clock::now();
  const pg::Result log = connection.query(
      "SELECT pg_current_wal_flush_lsn(), (SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE "
      "slot_name = $1)",
      {slot});
  probes_.push_back({now, log.front().lsn(0)});
  while (probes_.size() > 1 && probes_[1].end_of_log <= delivered) probes_.pop_front();
  return {.lag = std::chrono::ceil<std::chrono::milliseconds>(now - probes_.front().taken_at),
          .retained_bytes = log.front().count(1)};
}

}  // namespace rowtide::pgsource

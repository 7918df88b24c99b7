#include "sinks/postgres/beacon.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "change/hash.hpp"

namespace rowtide::postgres {
namespace {

/// Seconds by the server's clock, which both sides share. They wrap around, so that they fit a key.
constexpr std::string_view clock_key = "(floor(extract(epoch FROM clock_timestamp()))::bigint % 1073741824)::int";

/// The first half of the key that has the time; the next number is that of the lag.
std::uint32_t lock_class(const std::string& pipeline) {
  return static_cast<std::uint32_t>(stable_hash(pipeline) >> 34U) * 2;
}

}  // namespace

void Beacon::signal(pg::Connection& connection, const std::string& pipeline, std::chrono::milliseconds lag) {
  const std::uint32_t first = lock_class(pipeline);
  const auto milliseconds = std::clamp<std::int64_t>(lag.count(), 0, INT32_MAX);
  const pg::Result time =
      connection.execute(fmt::format("{}SELECT time, pg_advisory_lock_shared({}, time), pg_advisory_lock_shared({}, "
                                     "{}) FROM (SELECT {} OFFSET 0) clock(time)",
                                     release_, first, first + 1, milliseconds, clock_key));
  release_ = fmt::format("SELECT pg_advisory_unlock_shared({}, {}), pg_advisory_unlock_shared({}, {});", first,
                         time.front().text(0), first + 1, milliseconds);
}

std::optional<Signal> read_beacon(pg::Connection& connection, const std::string& pipeline) {
  const pg::Result keys =
      connection.execute(fmt::format("SELECT {1} - max(objid::bigint) FILTER (WHERE classid = {0}), max(objid::bigint) "
                                     "FILTER (WHERE classid = {0} + 1) FROM pg_locks "
                                     "WHERE locktype = 'advisory' AND objsubid = 2 AND database = (SELECT oid FROM "
                                     "pg_database WHERE datname = current_database())",
                                     lock_class(pipeline), clock_key));
  if (keys.front().is_null(0) || keys.front().is_null(1)) return std::nullopt;
  return Signal{std::chrono::seconds{keys.front().integer(0)}, std::chrono::milliseconds{keys.front().integer(1)}};
}

}  // namespace rowtide::postgres

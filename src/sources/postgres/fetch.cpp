#include "sources/postgres/fetch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "change/bytes.hpp"
#include "change/time_text.hpp"
#include "observe/log.hpp"
#include "pg/plugin_options.hpp"
#include "pipeline/stop.hpp"
#include "sources/postgres/slot.hpp"
#include "sources/postgres/source_catalog.hpp"

namespace rowtide::pgsource {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t least_bytes = 4 * mebibyte;
constexpr std::uint64_t most_bytes = 512 * mebibyte;
constexpr auto flush_patience = 1s;

}  // namespace

std::optional<Lsn> plan_fetch(pg::Connection& connection, const pgoutput::StreamOptions& stream, Lsn present) {
  const std::uint64_t bytes = static_cast<std::uint64_t>(present) - static_cast<std::uint64_t>(stream.from);
  if (bytes < least_bytes || bytes > most_bytes) return std::nullopt;
  // The function starts at what the slot has acknowledged, which a crash leaves behind the target.
  const std::optional<Slot> slot = find_slot(connection, stream.slot);
  if (!slot || slot->active || slot->acknowledged != stream.from) return std::nullopt;
  // It reads only what is flushed, and does not say where it stopped.
  for (const auto deadline = std::chrono::steady_clock::now() + flush_patience;; pause_for(5ms)) {
    const Lsn flushed = connection.execute("SELECT pg_current_wal_flush_lsn()").front().lsn(0);
    if (flushed >= present) return flushed;
    if (std::chrono::steady_clock::now() > deadline) return std::nullopt;
  }
}

Lsn fetch(const Plan& plan, const pgoutput::StreamOptions& stream, Lsn end,
          const std::function<void(const pgoutput::Received&)>& visit) {
  pg::Connection connection = connect(plan);
  std::string options;
  for (const auto& [name, value] : pg::plugin_options(connection, stream))
    options += fmt::format(", '{}', {}", name, pg::quote_literal(value));
  log::debug("fetching the backlog up to {}", to_string(end));
  std::optional<Instant> first_at;
  try {
    connection.execute(
        fmt::format("SET work_mem = '64MB'; SET logical_decoding_work_mem = '4MB'; COPY (SELECT lsn, data FROM "
                    "pg_logical_slot_peek_binary_changes({}, '{}', NULL{})) TO STDOUT (FORMAT binary)",
                    pg::quote_literal(stream.slot), to_string(end), options));
    connection.read_binary_rows([&](std::string_view row) {
      if (!first_at) first_at = now();
      ByteReader reader(row.substr(sizeof(std::int16_t) + sizeof(std::int32_t)));
      const Lsn position{reader.take_int<std::uint64_t>()};
      // The last record read may end past `end`, and be a commit.
      end = std::max(end, position);
      visit({.position = position, .sent_at = *first_at, .data = reader.rest().substr(sizeof(std::int32_t))});
    });
  } catch (const pg::ServerError& error) {
    if (first_at) throw;
    log::debug("streaming the backlog instead: {}", error.what());
    return stream.from;
  }
  return end;
}

}  // namespace rowtide::pgsource

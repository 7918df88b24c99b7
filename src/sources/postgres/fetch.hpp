// A walsender makes a system call for each record that it reads and each message that it sends. One SQL call decodes a
// backlog three times as fast, but holds its whole result on the server first. So it serves only for one of middling
// size, and only at a start.
#pragma once

#include <functional>
#include <optional>

#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "rowtide/pgoutput/client.hpp"

namespace rowtide::pgsource {

/// Where a fetch of the backlog up to `present` would end, if one pays and can start where the stream is to.
std::optional<Lsn> plan_fetch(pg::Connection& connection, const pgoutput::StreamOptions& stream, Lsn present);

/// Gives the messages that the stream would have up to `end`, and leaves the slot as it is. Returns where the stream
/// has to go on, which is where it was to start if the server refuses.
Lsn fetch(const Plan& plan, const pgoutput::StreamOptions& stream, Lsn end,
          const std::function<void(const pgoutput::Received&)>& visit);

}  // namespace rowtide::pgsource

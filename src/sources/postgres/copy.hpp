// Copies the tables that are due, each from a moment that has a known place in the stream.
#pragma once

#include "sources/postgres/follower.hpp"

namespace rowtide::pgsource {

/// Every table, from the moment at which the stream will start.
void copy_from_slot(Follower& follower, const pgoutput::SlotStart& slot);
/// Every table, from the present, for a run that will not stream.
void copy_without_slot(Follower& follower);

enum class Pieces : std::uint8_t {
  /// A table that the sink lacks may become visible piece by piece.
  allowed,
  forbidden,
};

/// From the present. The stream then skips what the copies have. The sink's transaction may be left open.
void copy_due(Follower& follower, Pieces pieces);

/// Works out from the bookmark which loads an earlier run finished.
void recall_loads(Follower& follower);

}  // namespace rowtide::pgsource

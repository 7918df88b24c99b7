// Whether the source can continue the stream from a stored position.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "config/plan.hpp"
#include "sources/postgres/followed_table.hpp"
#include "sources/postgres/slot.hpp"

namespace rowtide::pgsource {

/// The reason why changes after `bookmark` may be missing, or empty text. Reads only the source's catalogs.
std::string find_slot_gap(pg::Connection& connection, const std::string& slot_name, const std::optional<Slot>& slot,
                          const std::string& publication, const Bookmark& bookmark);

/// The same for a source that was restored, slot included, and whose WAL has since passed `bookmark`. Decodes the WAL
/// that the slot has not confirmed, so the slot must be idle.
std::string find_divergence(const Plan& plan, const Slot& slot, const std::string& publication,
                            const Bookmark& bookmark);

/// The ids of the tables that the pipeline at `position` does not replicate completely, or would have to resync.
/// `own_name` is as own_name() returns it. Changes nothing.
std::set<Oid> find_stale_tables(pg::Connection& connection, const Plan& plan, const std::string& own_name,
                                const Position& position, SinkTraits sink);

}  // namespace rowtide::pgsource

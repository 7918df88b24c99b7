// Applies a PostgreSQL source's events as a consumer would, and compares the result with the source.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "events/lines.hpp"
#include "support/postgres.hpp"

namespace rowtide::test {

/// By table name, the rows that the events add up to.
using ReplayedTables = std::map<std::string, std::vector<Json>>;

ReplayedTables replay_events(const Lines& events);

/// Describes the first table of the schema `public` whose rows differ from the replayed ones. Empty if none does.
std::string find_replay_mismatch(Sql& source, const Lines& events);

}  // namespace rowtide::test

#pragma once

#include "pipeline/scan.hpp"
#include "sinks/postgres/session.hpp"

namespace rowtide::postgres {

/// The quick way to find a table equal: both sides stream their rows at once, and the sums of their hashes agree.
/// Returns the number of rows if so. Otherwise they may still be equal, as some values have several spellings.
std::optional<std::uint64_t> count_if_sums_agree(Session& session, const Table& table, const TableScan& scan);

}  // namespace rowtide::postgres

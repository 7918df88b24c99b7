#pragma once

#include <span>

#include "sinks/postgres/stage.hpp"

namespace rowtide::postgres {

/// Conditions on a staged row `s` that has failed alone.
constexpr std::string_view is_unblocked_duplicate = "(s.error_code IN ('23505', '23P01') AND s.is_blocked IS NULL)";
constexpr std::string_view is_unblocked_orphan = "(s.error_code = '23503' AND s.op <> 'd' AND s.is_blocked IS NULL)";

// Rows that exchange unique values, or reference each other, succeed only in one statement. These functions set
// `is_blocked` for each row that would make that statement fail.

/// Those whose unique value belongs to a row that keeps it.
void mark_blocked_duplicates(Session& session, Stage& stage);
/// Those whose parent is neither in the target nor among the unblocked orphans of `group`.
void mark_blocked_orphans(Session& session, std::span<Stage* const> group);

}  // namespace rowtide::postgres

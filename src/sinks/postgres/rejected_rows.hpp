// Finds the staged rows that the target rejects, and moves them to the quarantine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sinks/postgres/stage.hpp"

namespace rowtide::postgres {

/// A condition on `s` for the rows in the range that format_isolation_loop() is trying.
constexpr std::string_view in_current_range = "s.n BETWEEN isolation.first_row AND isolation.last_row";

/// The body of a DO statement that runs `statements` for ranges of the rows of `stage` that meet `condition`, each in a
/// subtransaction. It deletes the rows that were applied, and stores the error of each that fails alone.
///
/// `statements` must set the array `row_counts`. Its sums are returned in the setting `rowtide.row_counts`.
std::string format_isolation_loop(const StageSql& stage, std::string_view condition, std::string_view statements);

/// Completes the stored errors with their columns, values and fixes, and inserts those rows into the quarantine.
/// Returns their number.
std::uint64_t quarantine_rejected_rows(Session& session, Stage& stage);

}  // namespace rowtide::postgres

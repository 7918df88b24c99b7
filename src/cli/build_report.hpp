#pragma once

#include <fmt/core.h>

#include "observe/log.hpp"
#include "sinks/postgres/cutover.hpp"

namespace rowtide::cli {

/// Prints the statements, and what is left out as SQL comments.
inline void print(const postgres::BuildReport& report, bool dry_run) {
  for (const std::string& statement : report.statements) fmt::print("{};\n", statement);
  for (const std::string& line : report.left_out) fmt::print("-- not carried over: {}\n", log::printable(line));
  log::info(
      "{} {}{}", log::count(report.statements.size(), "statement"), dry_run ? "would be run" : "run",
      report.left_out.empty() ? "" : fmt::format("; {} not carried over", log::count(report.left_out.size(), "thing")));
}

}  // namespace rowtide::cli

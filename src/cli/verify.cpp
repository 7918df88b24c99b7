#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "change/fail.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/cutover.hpp"
#include "sinks/postgres/verify/verifier.hpp"
#include "sources/postgres/scan.hpp"
#include "sources/sqlite/scan.hpp"

namespace rowtide::cli {
namespace {

using postgres::Repair;
using postgres::Verdict;
using Verdicts = std::vector<Verdict>;

/// A schema that changes underfoot, on either side, only calls for another look.
constexpr int most_attempts = 5;

Verdicts compare(const Plan& plan, const std::string& source_identity, Repair repair) {
  for (int attempt = 1;; ++attempt) {
    try {
      postgres::Verifier verifier(plan, source_identity);
      const auto delivered_key = [&](const Relation& relation) { return verifier.delivered_key(relation); };
      Verdicts verdicts;
      for (TableScan& scan : plan.source_kind == SourceKind::postgres ? pgsource::scan_tables(plan)
                                                                      : sqlite::scan_tables(plan, delivered_key)) {
        verdicts.push_back(verifier.verify(enrich(plan, std::move(scan)), repair));
      }
      return verdicts;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::stale || attempt == most_attempts) throw;
      log::info("{}; starting over", error.what());
    }
  }
}

bool all_equal(const Verdicts& verdicts) { return std::ranges::all_of(verdicts, &Verdict::is_equal); }

std::string describe(const Verdict& verdict) {
  if (!verdict.obstacle.empty()) return verdict.obstacle;
  const auto part = [](const Verdict::Rows& rows, std::string_view kind) {
    const std::string keys =
        fmt::format(" ({}{})", fmt::join(rows.keys, ", "), rows.count > rows.keys.size() ? ", ..." : "");
    return fmt::format("{} {}{}", rows.count, kind, rows.keys.empty() ? "" : keys);
  };
  return fmt::format("{}, {}, {}", part(verdict.missing, "missing"), part(verdict.extra, "extra"),
                     part(verdict.different, "different"));
}

void print_text(const Verdicts& verdicts) {
  std::uint64_t rows = 0;
  std::uint64_t differing = 0;
  for (const Verdict& verdict : verdicts) {
    rows += verdict.rows;
    if (verdict.is_equal()) continue;
    ++differing;
    fmt::print("{}\n", log::printable(verdict.table + ": " + describe(verdict)));
  }
  fmt::print(
      "{} in {}: {}\n", log::count(rows, "row"), log::count(verdicts.size(), "table"),
      differing == 0 ? "the copy is equal to the source" : fmt::format("{} not equal", log::count(differing, "table")));
}

nlohmann::ordered_json to_json(const Verdicts& verdicts) {
  auto tables = nlohmann::ordered_json::array();
  for (const Verdict& verdict : verdicts) {
    tables.push_back(
        {{"table", verdict.table},
         {"equal", verdict.is_equal()},
         {"rows", verdict.rows},
         {"missing", verdict.missing.count},
         {"extra", verdict.extra.count},
         {"different", verdict.different.count},
         {"keys",
          {{"missing", verdict.missing.keys}, {"extra", verdict.extra.keys}, {"different", verdict.different.keys}}}});
    if (!verdict.obstacle.empty()) tables.back()["obstacle"] = verdict.obstacle;
  }
  return tables;
}

}  // namespace

Exit verify(const Arguments& arguments) {
  const Plan plan = checked_plan(arguments.options);
  if (!pg::Address::resembles(plan.target))
    fail(ErrorKind::usage, "only a PostgreSQL target can be read back. Give its URL after the source");
  if (plan.source_kind == SourceKind::stream)
    fail(ErrorKind::usage, "a stream has no rows to compare. Give the publisher's source and its --instance instead");
  Metrics metrics;
  const Endpoints endpoints = endpoints_for(plan, metrics);
  const std::string identity = endpoints.source(Attempt::first)->identity();
  if (arguments.repair && postgres::is_cut_over(plan, identity)) {
    fail(ErrorKind::failed,
         "this pipeline has been cut over, so a repair would undo what the application has written since. Leave out "
         "--repair");
  }
  const Verdicts found = compare(plan, identity, arguments.repair ? Repair::yes : Repair::no);
  if (!arguments.json) print_text(found);

  Verdicts left = found;
  if (arguments.repair && !all_equal(found)) {
    // Only the pipeline makes tables and columns. And a row may have had to wait for one in a later table.
    const auto is_blocked = [](const Verdict& verdict) { return !verdict.obstacle.empty(); };
    if (std::ranges::any_of(found, is_blocked)) run_pipeline(plan, endpoints, metrics);
    left = compare(plan, identity, Repair::yes);
    if (!all_equal(left)) left = compare(plan, identity, Repair::no);
    if (!arguments.json) {
      fmt::print("after the repair:\n");
      print_text(left);
    }
  }
  if (arguments.json) {
    fmt::print("{}\n", nlohmann::ordered_json{{"equal", all_equal(left)},
                                              {"repaired", !all_equal(found) && all_equal(left)},
                                              {"tables", to_json(found)}}
                           .dump());
  }
  return all_equal(left) ? Exit::done : Exit::failed;
}

}  // namespace rowtide::cli

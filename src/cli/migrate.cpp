#include "change/fail.hpp"
#include "cli/build_report.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "pg/address.hpp"
#include "pipeline/enricher.hpp"

namespace rowtide::cli {

Exit migrate(const Arguments& arguments) {
  const Plan plan = checked_plan(arguments.options);
  if (arguments.indexes && !pg::Address::resembles(plan.target))
    fail(ErrorKind::usage, "--indexes needs a PostgreSQL URL as the target");
  Metrics metrics;
  const Endpoints endpoints = endpoints_for(plan, metrics);
  const std::unique_ptr<Source> source = endpoints.source(Attempt::first);
  postgres::BuildReport report;
  report.statements =
      Enricher(plan, endpoints.sink()).migrate(source->identity(), source->describe(), arguments.dry_run);
  if (arguments.indexes) {
    const auto built = postgres::build_plain_indexes(plan, source->identity(), source->structure(), arguments.dry_run);
    report.statements.insert(report.statements.end(), built.statements.begin(), built.statements.end());
    report.left_out = built.left_out;
  }
  print(report, arguments.dry_run);
  return Exit::done;
}

}  // namespace rowtide::cli

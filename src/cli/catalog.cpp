#include "catalog/catalog.hpp"

#include <algorithm>

#include "catalog/drift.hpp"
#include "catalog/record.hpp"
#include "change/fail.hpp"
#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "sources/sqlite/sqlite_source.hpp"

namespace rowtide::cli {

Exit catalog_capture(const Arguments& arguments) {
  const Schema schema = sqlite::read_schema(arguments.options.source);
  if (schema.empty())
    fail(ErrorKind::failed, "{} has no tables. Let the application create them first", arguments.options.source);
  fmt::print("{}", write_record(schema));
  return Exit::done;
}

Exit catalog_check(const Arguments& arguments) {
  const std::map<std::string, Schema> records = read_records(arguments.records);
  if (!arguments.options.catalog.empty())
    return report(check_catalog(load_catalog(arguments.options.catalog), records), arguments.json);
  for (const Catalog& catalog : built_in_catalogs()) {
    if (std::ranges::any_of(records, [&](const auto& record) { return catalog.recognises(record.second); })) {
      return report(check_catalog(catalog, records), arguments.json);
    }
  }
  fail(ErrorKind::usage, "no built-in catalog recognises these records. Name one with --catalog");
}

}  // namespace rowtide::cli

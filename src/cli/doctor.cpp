#include <cstdlib>

#include "catalog/catalog.hpp"
#include "change/sql_type.hpp"
#include "change/text.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "cli/report.hpp"
#include "config/check.hpp"
#include "observe/log.hpp"
#include "pg/address.hpp"
#include "pipeline/exclusions.hpp"
#include "sinks/kafka/kafka_outlet.hpp"
#include "sinks/postgres/diagnose.hpp"
#include "sources/postgres/checks.hpp"
#include "sources/postgres/postgres_source.hpp"
#include "sources/sqlite/advice.hpp"
#include "sources/sqlite/sqlite_source.hpp"

namespace rowtide::cli {
namespace {

/// The first place where a known application keeps its database, and has one.
std::string usual_source() {
  const char* home = ::secure_getenv("HOME");
  for (const Catalog& catalog : built_in_catalogs()) {
    for (std::string path : catalog.usual_paths) {
      if (path.starts_with("~/") && home != nullptr) path.replace(0, 1, home);
      if (std::filesystem::exists(path)) return path;
    }
  }
  return "";
}

/// Adds what `check` finds. If it throws, the error is the finding: its last sentence says what to do.
void gather(Findings& findings, const auto& check) {
  try {
    for (Finding& finding : check()) findings.push_back(std::move(finding));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::usage) throw;
    const std::string message = error.what();
    const auto last_sentence = message.rfind(". ");
    findings.push_back(
        {Severity::error, "", "", message.substr(0, last_sentence),
         last_sentence != std::string::npos ? message.substr(last_sentence + 2) : "Put that right first"});
  }
}

/// No server can confirm the name of a type for an event target.
Findings find_unknown_types(const Plan& plan) {
  Findings findings;
  for (const auto& [table, rules] : plan.tables) {
    for (const auto& [column, pinned] : rules.types) {
      const SqlType type = SqlType::parse(pinned.sql_type);
      if (type.family != Type::other || type.kind != SqlType::Kind::plain) continue;
      findings.push_back(
          {Severity::warning, table, column,
           fmt::format("rowtide does not know the type {}, so events have the values as text", pinned.sql_type),
           "Check the spelling"});
    }
  }
  return findings;
}

Findings examine_target(const Plan& plan, const std::string& source, const std::vector<RelationPtr>& tables) {
  if (is_nats(plan.target)) jetstream::examine(plan.target, plan.target_properties, false);
  if (is_kafka(plan.target)) kafka::make_outlet(plan);
  return pg::Address::resembles(plan.target) ? postgres::diagnose(plan, source, tables) : find_unknown_types(plan);
}

Findings examine_worker(const Plan& plan) {
  jetstream::examine(plan.source, plan.source_properties, true);
  return examine_target(plan, "", {});
}

Findings examine_postgres(const Plan& plan, bool json) {
  const std::unique_ptr<Source> source = pgsource::make_source(plan, Attempt::first);
  const std::vector<RelationPtr> tables = source->describe();
  if (!json)
    fmt::print("source   {}: {} to copy\n", log::printable(source->identity()), log::count(tables.size(), "table"));
  Findings findings = pgsource::diagnose(plan);
  gather(findings, [&] { return examine_target(plan, source->identity(), tables); });
  return findings;
}

Findings examine_sqlite(const Plan& plan, const Schema& schema, bool json) {
  std::vector<RelationPtr> tables;
  for (const auto& table : schema) {
    if (plan.rules(table.first).enabled)
      tables.push_back(std::make_shared<const Relation>(Relation{.table = clean_text(table.first)}));
  }
  const std::string identity = sqlite::identity_of(plan.source);
  if (!json) {
    fmt::print("source   {}: {}, {} to copy\ncatalog  {}\n", log::printable(identity),
               log::count(schema.size(), "table"), tables.size(),
               plan.catalog_name.empty() ? "none" : log::printable(plan.catalog_name));
  }
  Findings findings = check_selection(plan, schema);
  gather(findings, [&] { return check_source(plan, schema); });
  findings.append_range(find_unmatched_exclusions(plan, to_relations(schema)));
  gather(findings, [&] { return sqlite::advise(plan); });
  gather(findings, [&] { return examine_target(plan, identity, tables); });
  return findings;
}

Findings examine(const Options& options, bool json) {
  std::optional<Schema> schema;
  const Plan plan = load_plan(options, [&](const std::string& source) { return schema = sqlite_schema(source); });
  if (plan.source_kind == SourceKind::stream) return examine_worker(plan);
  return schema ? examine_sqlite(plan, *schema, json) : examine_postgres(plan, json);
}

}  // namespace

Exit doctor(const Arguments& arguments) {
  Options options = arguments.options;
  if (options.source.empty() && config_file(options).empty()) options.source = usual_source();
  Findings findings;
  gather(findings, [&] { return examine(options, arguments.json); });
  return report(findings, arguments.json);
}

}  // namespace rowtide::cli

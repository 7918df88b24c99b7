#include <fmt/core.h>

#include <algorithm>

#include "catalog/yaml.hpp"
#include "change/text.hpp"
#include "cli/commands.hpp"
#include "cli/endpoints.hpp"
#include "pg/address.hpp"
#include "sources/postgres/postgres_source.hpp"
#include "sources/sqlite/advice.hpp"

namespace rowtide::cli {
namespace {

const ColumnSchema* column_named(const TableSchema& table, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find_if(
      table.columns, [&](const ColumnSchema& column) { return std::ranges::contains(names, lower_case(column.name)); });
  return found == table.columns.end() ? nullptr : &*found;
}

/// A guess from names alone, which is why it stays a comment.
std::string suggested_class(const TableSchema& table) {
  const auto lines = [](std::string_view name, std::string_view promise, const std::string& cursor,
                        std::string_view kind) {
    return fmt::format("    # If {}:\n    # class: {}\n    # cursor: {{column: {}, kind: {}}}\n", promise, name,
                       yaml_scalar(cursor), kind);
  };
  if (const auto* stamp =
          column_named(table, {"updated_at", "updatedat", "modified_at", "last_modified", "modified", "updated"})) {
    const bool is_number = lower_case(stamp->declared_type).contains("int");
    return lines("mutable", "every update sets this column", stamp->name, is_number ? "integer" : "timestamp");
  }
  if (!table.key_is_rowid) return "";
  const std::string id = table.key_names().front();
  if (const auto* state = column_named(table, {"status", "state"})) {
    return lines("open_row", "rows stop changing once their state is terminal (list yours)", id, "integer") +
           fmt::format("    # state: {{column: {}, terminal: [done, failed]}}\n", yaml_scalar(state->name));
  }
  return table.autoincrement ? lines("append_only", "rows are never updated", id, "integer") : "";
}

std::string address_line(const std::string& address, const std::string& variable) {
  if (address == "-") return "  # dsn: postgres://USER@HOST/DATABASE\n";
  const bool is_broker = is_nats(address) || is_kafka(address);
  if (is_broker ? !BrokerAddress(address).login.empty()
                : pg::Address::resembles(address) && pg::Address(address).has_secret()) {
    return "  # The address has a password, so it is kept out of this file: export it under this name.\n"
           "  dsn: ${env:" +
           variable + "}\n";
  }
  return fmt::format("  dsn: {}\n", yaml_scalar(address));
}

std::string setting(std::string_view key, const std::string& given, std::string_view example) {
  return given.empty() ? fmt::format("  # {}: {}\n", key, example) : fmt::format("  {}: {}\n", key, yaml_scalar(given));
}

std::string sqlite_tables(const Plan& plan, const Schema& schema) {
  std::string text = R"(
sync:
  # audit: 10s          # how often tables with a class are compared in full, or off

# A table with no class is compared with what was copied, which is always right. A class makes a large table cheaper.
tables:
)";
  auto units = sqlite::guess_time_units(plan);
  for (const auto& [name, table] : schema) {
    text += fmt::format("  {}:\n", yaml_scalar(name));
    const TableRules& rules = plan.rules(name);
    if (!rules.enabled) text += "    enabled: false\n";
    text += plan.catalog_name.empty() ? suggested_class(table)
                                      : fmt::format("    # class: {}\n", name_of(rules.entry.table_class));
    if (units.contains(name)) text += "    # These times are numbers, probably in this unit:\n    # types:\n";
    for (const auto& [column, unit] : units[name]) text += fmt::format("    #   {}: {}\n", yaml_scalar(column), unit);
  }
  return text;
}

std::string postgres_tables(const Plan& plan) {
  std::string text = "\n# Each may have filters, column lists and extra fields of its own.\ntables:\n";
  for (const RelationPtr& table : pgsource::make_source(plan, Attempt::first)->describe()) {
    text += fmt::format("  {}:\n", yaml_scalar(table->schema + '.' + table->table));
  }
  return text;
}

}  // namespace

Exit init(const Arguments& arguments) {
  const Options& options = arguments.options;
  std::optional<Schema> schema;
  const Plan plan = load_plan(options, [&](const std::string& source) { return schema = sqlite_schema(source); });
  std::string text = "# Save this as rowtide.yaml, and run `rowtide sync`. Every line that is a comment is optional.\n";
  text += "source:\n" + address_line(plan.source, "ROWTIDE_SOURCE");
  text += setting("instance", options.instance, "laptop    # lets several sources share the target's tables");
  if (schema) text += setting("catalog", options.catalog, plan.catalog_name.empty() ? "none" : plan.catalog_name);
  text += "\ntarget:\n" + address_line(plan.target, "ROWTIDE_TARGET") +
          setting("schema", options.schema, yaml_scalar(plan.schema));
  text += fmt::format(R"(
defaults:
  # deletes: {}     # mirror, keep or mark
  # exclude_columns: [password]
  # extra_fields: {{copied_at: "${{now}}"}}
)",
                      deletes_names.at(static_cast<std::size_t>(plan.other_tables.deletes)));

  if (schema) text += sqlite_tables(plan, *schema);
  if (plan.source_kind == SourceKind::postgres) text += postgres_tables(plan);
  fmt::print("{}", text);
  return Exit::done;
}

}  // namespace rowtide::cli

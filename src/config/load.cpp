#include "config/load.hpp"

#include <algorithm>

#include "catalog/catalog.hpp"
#include "catalog/yaml.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"
#include "config/values.hpp"

namespace rowtide {
namespace {

constexpr std::size_t max_schema_name_bytes = 63;

std::string given_or(const std::string& flag, const std::string& fallback) { return flag.empty() ? fallback : flag; }

std::optional<Catalog> choose_catalog(const std::string& choice, const std::optional<Schema>& schema) {
  if (choice == "none") return std::nullopt;
  if (!choice.empty()) return load_catalog(choice);
  if (!schema) return std::nullopt;
  const auto found =
      std::ranges::find_if(built_in_catalogs(), [&](const Catalog& catalog) { return catalog.recognises(*schema); });
  return found != built_in_catalogs().end() ? std::optional{*found} : std::nullopt;
}

void read_sync(const Yaml& node, Plan& plan) {
  node.allow_keys({"interval", "batch_size", "overlap", "audit", "background_scan"});
  plan.background_scan = node["background_scan"].flag_or(true);
  if (node["interval"]) plan.interval = read_duration(node["interval"]);
  if (node["overlap"]) plan.overlap = read_duration(node["overlap"]);
  if (const Yaml audit = node["audit"]) {
    plan.audit = audit.text() == "off" || audit.text() == "false" ? std::nullopt : std::optional{read_duration(audit)};
  }
  // Accepted and checked, but batches are sized in bytes.
  if (!parse_number<std::uint64_t>(node["batch_size"].text_or("0")))
    node["batch_size"].reject("expected a number, 0 or more");
}

/// Merges the catalog, `defaults` and `tables` into rules for each table.
class RulesReader {
 public:
  RulesReader(Plan& plan, const Catalog& catalog, const Yaml& defaults, const std::chrono::time_zone* zone)
      : plan_(plan), catalog_(catalog), defaults_{.time_zone = zone} {
    if (defaults["include_columns"])
      defaults["include_columns"].reject("this is only allowed for one table. Move it under `tables`");
    defaults.allow_keys({"enabled", "extra_fields", "exclude_columns", "filters", "since", "until", "deletes"});
    defaults_.enabled = defaults["enabled"].flag_or(true);
    if (defaults["deletes"]) chosen_deletes_ = defaults["deletes"].one_of<Deletes>(deletes_names);
    defaults_.deletes = chosen_deletes_.value_or(catalog.deletes);
    if (defaults["since"]) defaults_.since = read_instant(defaults["since"], zone);
    if (defaults["until"]) defaults_.until = read_instant(defaults["until"], zone);
    if (defaults_.until && defaults_.since >= defaults_.until) defaults["since"].reject("this must be before `until`");
    add_lists(defaults, defaults_);

    plan.other_tables = defaults_;
    plan.other_tables.enabled = defaults_.enabled && catalog.tables.empty();
    for (const auto& [name, entry] : catalog.tables) {
      TableRules& rules = plan.tables[name] = defaults_;
      rules.entry = entry;
      rules.deletes = chosen_deletes_.value_or(entry.deletes.value_or(catalog.deletes));
    }
  }

  void read_table(const std::string& name, const Yaml& node) {
    node.allow_keys(
        {"enabled", "extra_fields", "include_columns", "exclude_columns", "filters", "ignore_global_filters", "types"},
        entry_keys);
    TableRules& rules = rules_for(name);
    rules.enabled = node["enabled"].flag_or(rules.enabled || (defaults_.enabled && node["class"]));
    if (node["enabled"] && !rules.enabled) disabled_.push_back(name);
    read_entry(node, rules.entry);
    if (node["deletes"]) rules.deletes = rules.entry.deletes.value_or(rules.deletes);
    if (node["ignore_global_filters"].flag_or(false)) {
      rules.filters.clear();
      rules.since = rules.until = std::nullopt;
    }
    rules.include_columns = node["include_columns"].texts();
    for (const std::string& column : rules.include_columns) {
      if (std::ranges::count(rules.include_columns, column) > 1)
        node["include_columns"].reject(column + " is listed twice");
    }
    add_lists(node, rules);
    for (const auto& [column, type] : node["types"].members()) rules.types[column] = read_column_type(type);
  }

  void select_only(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (std::ranges::contains(disabled_, name) || (!defaults_.enabled && !plan_.rules(name).enabled)) {
        fail(ErrorKind::usage, "--tables names {}, which the configuration disables. Enable it there", name);
      }
      rules_for(name);
    }
    for (auto& [name, rules] : plan_.tables) rules.enabled = std::ranges::contains(names, name);
    plan_.other_tables.enabled = false;
    plan_.selected_by_flag = true;
  }

 private:
  TableRules& rules_for(const std::string& name) {
    const auto [place, is_new] = plan_.tables.try_emplace(name, plan_.other_tables);
    if (is_new) plan_.named_tables.push_back(name);
    return place->second;
  }

  void add_lists(const Yaml& node, TableRules& rules) const {
    for (const std::string& column : node["exclude_columns"].texts()) rules.exclude_columns.push_back(column);
    for (const Yaml& filter : node["filters"].items()) rules.filters.push_back(read_filter(filter));
    for (const auto& [name, field] : node["extra_fields"].members()) {
      if (name == plan_.instance_column)
        field.reject("this is the instance's column. Rename the field, or set source.instance");
      rules.extra_fields[catalog_.folds_names ? lower_case(name) : name] = read_extra_field(field, plan_.instance);
    }
  }

  Plan& plan_;
  const Catalog& catalog_;
  TableRules defaults_;
  std::optional<Deletes> chosen_deletes_;
  std::vector<std::string> disabled_;
};

Properties read_properties(const Yaml& node, bool is_broker) {
  if (node && !is_broker) node.reject("only a nats:// or kafka:// address has properties. Remove them");
  Properties properties;
  for (const auto& [name, value] : node.members()) properties[name] = read_secret(value);
  return properties;
}

void read_endpoints(const Options& options, const Yaml& source, const Yaml& target, Plan& plan) {
  source.allow_keys({"dsn", "instance", "wake", "catalog", "properties", "timezone"});
  target.allow_keys({"dsn", "schema", "properties"});
  if (options.source.empty() && !source["dsn"]) {
    if (!config_file(options).empty()) source["dsn"].reject("this is required, unless the command line gives a source");
    fail(ErrorKind::usage,
         "no source was given. Pass one, as in `rowtide sync app.db postgres://HOST/DATABASE`, or use -c FILE");
  }
  plan.source = options.source.empty() ? read_address(source["dsn"]) : options.source;
  plan.target =
      options.target.empty() && target["dsn"] ? read_address(target["dsn"]) : given_or(options.target, plan.target);
  plan.source_properties = read_properties(source["properties"], is_nats(plan.source));
  plan.target_properties = read_properties(target["properties"], is_nats(plan.target) || is_kafka(plan.target));
  plan.instance = given_or(options.instance, source["instance"].text_or(""));
  if (const Yaml wake = source["wake"]) {
    constexpr std::string_view scheme = "unix://";
    if (!wake.text().starts_with(scheme)) wake.reject("expected unix:///path/to/socket");
    plan.wake_socket = wake.text().substr(scheme.size());
  }
}

}  // namespace

std::string config_file(const Options& options) {
  if (!options.config.empty() || !options.source.empty()) return options.config;
  for (const char* name : {"rowtide.yaml", "pgsink.yaml"}) {
    if (std::filesystem::exists(name)) return name;
  }
  return "";
}

Plan load_plan(const Options& options, const SchemaReader& read_schema) {
  const std::string file = config_file(options);
  const Yaml document = file.empty() ? Yaml::parse("", "") : Yaml::load(file);
  document.allow_keys({"source", "target", "sync", "defaults", "tables"});

  Plan plan{.replicas = options.replicas,
            .name = options.name,
            .state_dir = options.state_dir,
            .adopt = options.adopt,
            .accept_reset = options.accept_reset,
            .recopy = options.recopy,
            .format = options.format,
            .slot = options.slot,
            .publication = options.publication,
            .copy_rows = !options.no_copy};
  read_endpoints(options, document["source"], document["target"], plan);
  plan.ephemeral = plan.target == "-" && plan.name.empty() && plan.slot.empty();
  plan.backfill = options.backfill;
  plan.follows = options.follows;
  read_sync(document["sync"], plan);

  const std::string choice = given_or(options.catalog, document["source"]["catalog"].text_or(""));
  const std::optional<Schema> schema = read_schema(plan.source);
  if (!schema) plan.source_kind = is_nats(plan.source) ? SourceKind::stream : SourceKind::postgres;
  const Catalog catalog = choose_catalog(choice, schema).value_or(Catalog{});
  plan.catalog_name = catalog.name;
  plan.instance_column = given_or(catalog.instance_column, plan.instance_column);
  plan.quarantine_table = catalog.quarantine_table;
  plan.metrics_prefix = given_or(catalog.metrics_prefix, plan.metrics_prefix);
  plan.schema = given_or(options.schema, document["target"]["schema"].text_or(given_or(catalog.schema, plan.schema)));
  plan.keeps_schemas = !schema && options.schema.empty() && !document["target"]["schema"];
  if (catalog.folds_names) plan.schema = lower_case(plan.schema);
  if (plan.schema.empty() || plan.schema.size() > max_schema_name_bytes || plan.schema == "rowtide" ||
      plan.schema.starts_with("pg_")) {
    fail(ErrorKind::usage, "`{}` cannot be the target schema. Choose a name of 1 to 63 bytes, not rowtide or pg_*",
         plan.schema);
  }

  const Yaml zone = document["source"]["timezone"];
  if (zone && !schema) zone.reject("this is only for a SQLite source. Remove it");
  RulesReader rules(plan, catalog, document["defaults"], zone ? read_time_zone(zone) : nullptr);
  for (const auto& [name, node] : document["tables"].members()) rules.read_table(name, node);
  if (!options.tables.empty()) rules.select_only(options.tables);

  Entries entries;
  for (const auto& [name, table] : plan.tables) entries[name] = table.entry;
  if (const auto table = find_parent_cycle(entries)) {
    document["tables"].reject(fmt::format("{} is its own ancestor. Give one of those tables another class", *table));
  }
  return plan;
}

}  // namespace rowtide

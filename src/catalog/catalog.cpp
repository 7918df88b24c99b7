#include "catalog/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "catalog/built_in.hpp"
#include "catalog/yaml.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

void check_class(const Yaml& node, const TableEntry& entry) {
  const auto require = [&](bool given, std::string_view what) {
    if (!given) node.reject(fmt::format("the class {} needs {}", name_of(entry.table_class), what));
  };
  const bool has_cursor = entry.table_class != TableClass::snapshot && entry.table_class != TableClass::follow_parent;
  if (has_cursor) require(entry.cursor.has_value(), "`cursor: {column, kind}`");
  if (!has_cursor && node["cursor"]) {
    node["cursor"].reject(
        fmt::format("the class {} has no cursor. Remove it, or give another class", name_of(entry.table_class)));
  }
  if (entry.table_class == TableClass::open_row) {
    require(entry.state && !entry.state->terminal.empty(),
            "`state: {column, terminal}`, with at least one terminal state");
  }
  if (entry.table_class == TableClass::follow_parent)
    require(entry.parent.has_value(), "`parent: {table, local, remote}`");
}

void read_table(const Yaml& node, Catalog& catalog) {
  node.allow_keys({"name", "provisional", "timestamps", "large_columns", "volume", "notes"}, entry_keys);
  const auto [place, is_new] = catalog.tables.try_emplace(node["name"].text());
  if (!is_new) node.reject(fmt::format("{} is listed twice. Merge the two", place->first));
  if (!node["class"]) node.reject(fmt::format("{} needs a class", place->first));
  TableEntry& entry = place->second;
  read_entry(node, entry);
  entry.provisional = node["provisional"].flag_or(false);
  entry.described_columns = node["timestamps"].texts();
  for (const std::string& column : node["large_columns"].texts()) entry.described_columns.push_back(column);
}

}  // namespace

bool Catalog::recognises(const Schema& database) const {
  const auto present =
      std::ranges::count_if(telltale_tables, [&](const std::string& table) { return database.contains(table); });
  return telltales_needed != 0 && static_cast<std::size_t>(present) >= telltales_needed;
}

void read_entry(const Yaml& node, TableEntry& entry) {
  if (node["class"]) entry.table_class = node["class"].one_of<TableClass>(table_class_names);
  if (node["key"]) entry.key = node["key"].texts();
  if (const Yaml cursor = node["cursor"]) {
    cursor.allow_keys({"column", "kind"});
    entry.cursor = {cursor["column"].text(), cursor["kind"].one_of<CursorKind>(cursor_kind_names)};
  }
  if (const Yaml state = node["state"]) {
    state.allow_keys({"column", "terminal"});
    entry.state = {state["column"].text(), state["terminal"].texts()};
  }
  if (const Yaml parent = node["parent"]) {
    parent.allow_keys({"table", "local", "remote"});
    entry.parent = {parent["table"].text(), parent["local"].text(), parent["remote"].text()};
  }
  entry.time_column = node["time_column"].text_or(entry.time_column);
  for (const std::string& column : node["json_columns"].texts()) entry.json_columns.push_back(column);
  if (node["deletes"]) entry.deletes = node["deletes"].one_of<Deletes>(deletes_names);
  check_class(node, entry);
  if (entry.table_class == TableClass::snapshot || entry.table_class == TableClass::follow_parent) entry.cursor.reset();
  if (entry.table_class != TableClass::follow_parent) entry.parent.reset();
}

std::optional<std::string> find_parent_cycle(const Entries& entries) {
  for (auto start = entries.begin(); start != entries.end(); ++start) {
    auto at = start;
    for (std::size_t steps = 0; steps < entries.size() && at != entries.end(); ++steps) {
      const auto& link = at->second.parent;
      at = link ? entries.find(link->table) : entries.end();
      if (at == start) return start->first;
    }
  }
  return std::nullopt;
}

Catalog parse_catalog(const Yaml& document, const std::string& fallback_name) {
  // `<application>_compat` names the releases that the file was written for. It is only a remark.
  const auto members = document.members();
  std::vector<std::string_view> remarks;
  for (const auto& member : members) {
    if (member.first.ends_with("_compat")) remarks.emplace_back(member.first);
  }
  document.allow_keys({"schema_version", "name", "generated_from", "recognise", "defaults", "tables"}, remarks);
  if (document["schema_version"].text_or("1") != "1")
    document["schema_version"].reject("this rowtide reads version 1 only");

  Catalog catalog{.name = document["name"].text_or(fallback_name)};
  const Yaml recognise = document["recognise"];
  recognise.allow_keys({"tables", "at_least", "paths"});
  catalog.telltale_tables = recognise["tables"].texts();
  const auto needed =
      parse_number<std::size_t>(recognise["at_least"].text_or(std::to_string(catalog.telltale_tables.size())));
  if (!needed) recognise["at_least"].reject("expected a number");
  catalog.telltales_needed = *needed;
  catalog.usual_paths = recognise["paths"].texts();

  const Yaml defaults = document["defaults"];
  defaults.allow_keys({"schema", "instance_column", "quarantine_table", "metrics_prefix", "deletes", "fold_names"});
  catalog.schema = defaults["schema"].text_or("");
  catalog.instance_column = defaults["instance_column"].text_or("");
  catalog.quarantine_table = defaults["quarantine_table"].text_or("");
  catalog.metrics_prefix = defaults["metrics_prefix"].text_or("");
  if (defaults["deletes"]) catalog.deletes = defaults["deletes"].one_of<Deletes>(deletes_names);
  catalog.folds_names = defaults["fold_names"].flag_or(false);

  const Yaml tables = document["tables"];
  for (const Yaml& table : tables.items()) read_table(table, catalog);
  if (catalog.tables.empty()) tables.reject("a catalog lists at least one table");
  for (const auto& [name, entry] : catalog.tables) {
    if (entry.parent && !catalog.tables.contains(entry.parent->table)) {
      tables.reject(fmt::format("the parent of {}, {}, is not in the catalog. Add it", name, entry.parent->table));
    }
  }
  if (const auto table = find_parent_cycle(catalog.tables)) {
    tables.reject(fmt::format("{} is its own ancestor. Give one of those tables another class", *table));
  }
  return catalog;
}

const std::vector<Catalog>& built_in_catalogs() {
  static const std::vector<Catalog> catalogs = [] {
    std::vector<Catalog> parsed;
    for (const std::string_view text : built_in_catalog_texts()) {
      parsed.push_back(parse_catalog(Yaml::parse(std::string(text), "built-in catalog"), ""));
    }
    return parsed;
  }();
  return catalogs;
}

Catalog load_catalog(const std::string& name_or_path) {
  const auto built_in = std::ranges::find(built_in_catalogs(), name_or_path, &Catalog::name);
  return built_in != built_in_catalogs().end() ? *built_in : parse_catalog(Yaml::load(name_or_path), name_or_path);
}

}  // namespace rowtide

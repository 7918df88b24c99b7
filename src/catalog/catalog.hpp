// How one application writes its tables, as data.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/entry.hpp"
#include "catalog/schema.hpp"

namespace rowtide {

class Yaml;

using Entries = std::map<std::string, TableEntry, std::less<>>;

struct Catalog {
  std::string name;
  /// A database is the application's if it has this many of those tables.
  std::vector<std::string> telltale_tables;
  std::size_t telltales_needed = 0;
  /// Where the application keeps its database, for `doctor` with no source.
  std::vector<std::string> usual_paths;

  /// Empty ones leave rowtide's own defaults.
  std::string schema;
  std::string instance_column;
  std::string quarantine_table;
  std::string metrics_prefix;
  Deletes deletes = Deletes::mirror;
  /// The configured schema and extra fields are folded to lower case, as unquoted SQL would.
  bool folds_names = false;

  Entries tables;

  [[nodiscard]] bool recognises(const Schema& database) const;
};

Catalog parse_catalog(const Yaml& document, const std::string& fallback_name);
/// The files of catalogs/, which are built into the program.
const std::vector<Catalog>& built_in_catalogs();
/// A built-in catalog by its name, or else a file.
Catalog load_catalog(const std::string& name_or_path);

/// The keys that read_entry() reads.
constexpr std::array<std::string_view, 8> entry_keys{"class",  "key",         "cursor",       "state",
                                                     "parent", "time_column", "json_columns", "deletes"};
/// Lays what `node` says over `entry`, and checks that the class has what it needs.
void read_entry(const Yaml& node, TableEntry& entry);

/// The name of a table that is its own ancestor, if any.
std::optional<std::string> find_parent_cycle(const Entries& entries);

}  // namespace rowtide

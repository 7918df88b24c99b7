#include "catalog/drift.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/text.hpp"

namespace rowtide {
namespace {

enum class Storage : std::uint8_t { numbers, text, blobs, anything };

/// SQLite's affinity, but for the names that people use for times, which may be text or numbers.
Storage storage_of(const ColumnSchema& column) {
  const std::string type = lower_case(column.declared_type);
  const auto has = [&](auto... words) { return (... || (type.contains(words))); };
  if (has("int")) return Storage::numbers;
  if (has("char", "clob", "text")) return Storage::text;
  if (has("blob")) return Storage::blobs;
  return has("real", "floa", "doub") ? Storage::numbers : Storage::anything;
}

std::vector<std::string> optional_columns(const TableEntry& entry) {
  std::vector<std::string> columns = entry.described_columns;
  columns.insert(columns.end(), entry.json_columns.begin(), entry.json_columns.end());
  if (!entry.time_column.empty()) columns.push_back(entry.time_column);
  if (entry.state && entry.table_class != TableClass::open_row) columns.push_back(entry.state->column);
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  return columns;
}

class DriftCheck {
 public:
  DriftCheck(const TableSchema& table, Findings& findings) : table_(table), findings_(findings) {}

  void key(const std::vector<std::string>& key) {
    const auto missing = std::ranges::count_if(
        key, [&](const std::string& column) { return require(table_, column, "key") == nullptr; });
    const std::vector<std::string> primary = table_.key_names();
    if (key.empty() || missing != 0 || std::ranges::is_permutation(key, primary)) return;
    const auto in_primary = [&](const std::string& column) { return std::ranges::contains(primary, column); };
    const auto is_unique = [&](const ColumnSchema& column) {
      return column.unique && std::ranges::contains(key, column.name);
    };
    const bool ambiguous = std::ranges::all_of(key, in_primary) && std::ranges::none_of(table_.columns, is_unique);
    findings_.push_back(
        {ambiguous ? Severity::error : Severity::warning, table_.name, key.front(),
         fmt::format("the key ({}) is {} the primary key ({})", fmt::join(key, ", "),
                     ambiguous ? "only a part of" : "not", fmt::join(primary, ", ")),
         ambiguous ? "Set `key` to the whole primary key" : "Make sure that it is unique, or correct `key`"});
  }

  void cursor(const Cursor& cursor, bool has_unit) {
    const ColumnSchema* column = require(table_, cursor.column, "cursor");
    if (column == nullptr) return;
    const Storage storage = storage_of(*column);
    const bool wants_numbers = cursor.kind == CursorKind::integer || has_unit;
    if (storage == Storage::blobs || storage == (wants_numbers ? Storage::text : Storage::numbers)) {
      broken(*column, fmt::format("{} cursor", cursor_kind_names.at(static_cast<std::size_t>(cursor.kind))));
    }
    suggest_index(*column, "rows past the cursor");
  }

  void state(const StateColumn& state) {
    const ColumnSchema* column = require(table_, state.column, "state");
    if (column == nullptr) return;
    const auto is_number = [](const std::string& word) { return parse_number<double>(word).has_value(); };
    if (storage_of(*column) == Storage::numbers && std::ranges::none_of(state.terminal, is_number))
      broken(*column, "state in words");
    suggest_index(*column, "open rows");
  }

  void parent(const ParentLink& link, const Schema& schema) {
    const ColumnSchema* local = require(table_, link.local, "parent link");
    if (local != nullptr) suggest_index(*local, "the children of a parent");
    const auto parent = schema.find(link.table);
    if (parent == schema.end()) {
      findings_.push_back({Severity::error, table_.name, link.local,
                           fmt::format("the parent table {} is gone", link.table), std::string(cure)});
      return;
    }
    require(parent->second, link.remote, "parent");
  }

 private:
  static constexpr std::string_view cure = "Correct the table's entry, give it the class snapshot, or disable it";

  const ColumnSchema* require(const TableSchema& table, const std::string& column, std::string_view role) {
    if (const auto index = table.find(column)) return &table.columns[*index];
    findings_.push_back(
        {Severity::error, table.name, column, fmt::format("the {} column is gone", role), std::string(cure)});
    return nullptr;
  }

  void broken(const ColumnSchema& column, std::string_view role) {
    findings_.push_back({Severity::error, table_.name, column.name,
                         fmt::format("its type, {}, cannot hold a {}", column.declared_type, role), std::string(cure)});
  }

  void suggest_index(const ColumnSchema& column, std::string_view what) {
    if (column.indexed) return;
    findings_.push_back({Severity::note, table_.name, column.name,
                         fmt::format("it has no index, so each pass scans the table for {}", what),
                         "If the table grows large, have the application index it"});
  }

  const TableSchema& table_;
  Findings& findings_;
};

void check_entry_is_recorded(const std::string& name, const TableEntry& entry,
                             const std::map<std::string, Schema>& records, Findings& findings) {
  std::vector<const TableSchema*> recorded;
  for (const auto& record : records) {
    if (const auto table = record.second.find(name); table != record.second.end()) recorded.push_back(&table->second);
  }
  if (recorded.empty() != entry.provisional) {
    findings.push_back(entry.provisional ? Finding{Severity::error, name, "", "a record has it", "Remove `provisional`"}
                                         : Finding{Severity::error, name, "", "no record has it",
                                                   "Correct its name, or mark it `provisional: true`"});
  }
  if (recorded.empty()) return;
  for (const std::string& column : optional_columns(entry)) {
    if (std::ranges::none_of(recorded, [&](const TableSchema* table) { return table->find(column).has_value(); })) {
      findings.push_back({Severity::error, name, column, "no record has this column", "Correct or remove it"});
    }
  }
}

}  // namespace

void find_drift(const TableSchema& table, const TableEntry& entry, const Schema& schema, bool cursor_has_unit,
                Findings& findings) {
  DriftCheck check(table, findings);
  check.key(entry.key);
  if (entry.cursor) check.cursor(*entry.cursor, cursor_has_unit);
  if (entry.state && entry.table_class == TableClass::open_row) check.state(*entry.state);
  if (entry.parent) check.parent(*entry.parent, schema);
  for (const std::string& column : optional_columns(entry)) {
    if (table.find(column) || (entry.cursor && entry.cursor->column == column)) continue;
    findings.push_back({Severity::warning, table.name, column,
                        "the entry describes this column, but the table lacks it",
                        "Nothing depends on it; update the entry if it is gone for good"});
  }
}

Findings check_catalog(const Catalog& catalog, const std::map<std::string, Schema>& records) {
  Findings findings;
  for (const auto& [release, schema] : records) {
    Findings drift;
    for (const auto& [name, table] : schema) {
      if (const auto entry = catalog.tables.find(name); entry != catalog.tables.end()) {
        find_drift(table, entry->second, schema, false, drift);
      } else {
        drift.push_back({Severity::error, name, "", "the catalog does not list it", "Add an entry"});
      }
    }
    for (Finding& finding : drift) {
      finding.problem += " in " + release;
      if (finding.severity == Severity::error) findings.push_back(finding);
    }
  }
  for (const auto& [name, entry] : catalog.tables) check_entry_is_recorded(name, entry, records, findings);
  return findings;
}

}  // namespace rowtide

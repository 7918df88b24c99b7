#include "pipeline/exclusions.hpp"

#include <algorithm>
#include <ranges>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/file.hpp"
#include "config/check.hpp"

namespace rowtide {
namespace {

/// See ExclusionHistory::matched_.
using Exclusion = std::pair<std::string, std::string>;

constexpr std::uint32_t history_format_version = 1;

std::string get_display_name(const Relation& relation) {
  return relation.id != 0 ? relation.schema + '.' + relation.table : relation.table;
}

bool excludes(const Plan& plan, const Relation& relation, const std::string& column) {
  return std::ranges::contains(plan.rules_of(relation).exclude_columns, column);
}

bool is_copied(const Plan& plan, const Relation& relation, const std::string& column) {
  return plan.rules_of(relation).enabled && plan.rules_of(relation).selects(column);
}

Relation to_relation(const std::string& table, const std::ranges::range auto& column_names) {
  Relation relation{.table = table};
  for (const std::string& name : column_names) relation.columns.push_back({.name = name});
  return relation;
}

/// Adds the names that match now to `matched`, and returns an error for each other name that is not in it.
Findings match_exclusions(const Plan& plan, std::span<const Relation> relations,
                          const std::set<std::string>& other_columns, std::set<Exclusion>& matched) {
  const std::vector<std::string>& default_names = plan.other_tables.exclude_columns;
  Findings findings;
  const auto require_match = [&](const Exclusion& exclusion, bool matches, const std::string& table) {
    if (matches) matched.insert(exclusion);
    if (matched.contains(exclusion)) return;
    findings.push_back({Severity::error, table, "",
                        fmt::format("exclude_columns names {}, which matches no column", exclusion.second),
                        "Correct the name, or remove it if the column was dropped"});
  };
  for (const Relation& relation : relations) {
    const TableRules& rules = plan.rules_of(relation);
    if (!rules.enabled) continue;
    const std::string key = relation.id != 0 ? std::to_string(relation.id) : relation.table;
    for (const std::string& name : rules.exclude_columns | std::views::drop(default_names.size()))
      require_match({key, name}, relation.find(name).has_value(), get_display_name(relation));
  }
  if (!plan.catalog_name.empty() || relations.empty()) return findings;
  for (const std::string& name : default_names) {
    const auto has_column = [&](const Relation& relation) { return relation.find(name).has_value(); };
    require_match({"", name}, other_columns.contains(name) || std::ranges::any_of(relations, has_column), "");
  }
  return findings;
}

/// The column of `after` that `before.columns[index]` may have become, or null.
const Column* find_successor(const Relation& before, std::size_t index, const Relation& after) {
  const Column& column = before.columns[index];
  if (column.number != 0) {
    const auto successor = std::ranges::find(after.columns, column.number, &Column::number);
    return successor != after.columns.end() ? &*successor : nullptr;
  }
  // RENAME COLUMN keeps the index, and ADD COLUMN appends. So the old name at a later index may be a new column.
  const auto new_index = after.find(column.name);
  if (!new_index) return nullptr;
  const bool is_displaced =
      *new_index > index && *new_index >= before.columns.size() && !before.find(after.columns[index].name);
  return &after.columns[is_displaced ? index : *new_index];
}

}  // namespace

std::vector<Relation> to_relations(const Schema& schema) {
  std::vector<Relation> relations;
  for (const auto& [name, table] : schema)
    relations.push_back(to_relation(name, table.columns | std::views::transform(&ColumnSchema::name)));
  return relations;
}

Findings find_unmatched_exclusions(const Plan& plan, std::span<const Relation> relations,
                                   const std::set<std::string>& other_columns) {
  std::set<Exclusion> matched;
  return match_exclusions(plan, relations, other_columns, matched);
}

void check_renamed_exclusions(const Plan& plan, const Relation& before, const Relation& after) {
  for (std::size_t index = 0; index < before.columns.size(); ++index) {
    const Column& column = before.columns[index];
    if (!excludes(plan, before, column.name)) continue;
    const auto require_excluded = [&](const Column& successor) {
      if (!is_copied(plan, after, successor.name)) return;
      fail(ErrorKind::usage,
           "the excluded column {0}.{1} {2} {3}.{4}, which would be copied. Add {4} to exclude_columns for {3}, or "
           "remove {1} from it to copy the column",
           get_display_name(before), column.name, column.number != 0 ? "is now" : "may have been renamed to",
           get_display_name(after), successor.name);
    };
    if (const Column* successor = find_successor(before, index, after)) {
      require_excluded(*successor);
    } else if (column.number == 0) {
      // Without column numbers, any new column may be the excluded one.
      for (const Column& candidate : after.columns) {
        if (!before.find(candidate.name)) require_excluded(candidate);
      }
    }
  }
}

ExclusionHistory::ExclusionHistory(const Plan& plan, const std::filesystem::path& state_directory)
    : plan_(plan), path_(state_directory / "exclusions") {
  // Without a valid file, every name must match now.
  const std::optional<std::string> bytes = std::filesystem::exists(path_) ? read_checksummed_file(path_) : std::nullopt;
  if (!bytes) return;
  ByteReader reader(*bytes);
  if (reader.take_int<std::uint32_t>() > history_format_version)
    fail(ErrorKind::failed, "{} was written by a newer rowtide. Upgrade this one", path_.string());
  while (!reader.done()) {
    const bool is_match = reader.take_flag();
    const std::string table(reader.take_sized());
    const std::string column(reader.take_sized());
    if (is_match) matched_.emplace(table, column);
    if (!is_match) columns_[table].push_back(column);
  }
}

void ExclusionHistory::check(std::span<const Relation> relations, const std::set<std::string>& other_columns) {
  check_renames(relations);
  std::set<Exclusion> matched = matched_;
  throw_if_errors(match_exclusions(plan_, relations, other_columns, matched), ErrorKind::usage);
  decltype(columns_) columns;
  for (const Relation& relation : relations) {
    if (relation.id != 0 || (matched.empty() && plan_.other_tables.exclude_columns.empty())) break;
    columns[relation.table].append_range(relation.columns | std::views::transform(&Column::name));
  }
  if (matched == matched_ && columns == columns_) return;

  std::string bytes;
  put_int(bytes, history_format_version);
  const auto append_entry = [&](bool is_match, const std::string& table, const std::string& column) {
    put_flag(bytes, is_match);
    put_sized(bytes, table);
    put_sized(bytes, column);
  };
  for (const auto& [table, column] : matched) append_entry(true, table, column);
  for (const auto& [table, names] : columns) {
    for (const std::string& column : names) append_entry(false, table, column);
  }
  write_checksummed_file(path_, bytes, SyncMode::synchronous);
  matched_ = std::move(matched);
  columns_ = std::move(columns);
}

void ExclusionHistory::check_renames(std::span<const Relation> relations) const {
  for (const auto& [table, names] : columns_) {
    const Relation before = to_relation(table, names);
    if (const auto after = std::ranges::find(relations, table, &Relation::table); after != relations.end()) {
      check_renamed_exclusions(plan_, before, *after);
      continue;
    }
    // The table may have been renamed to any new one that has most of its columns.
    for (const Relation& candidate : relations) {
      const auto is_kept = [&](const std::string& name) { return candidate.find(name).has_value(); };
      if (!columns_.contains(candidate.table) && 2 * std::ranges::count_if(names, is_kept) >= std::ssize(names))
        check_renamed_exclusions(plan_, before, candidate);
    }
  }
}

}  // namespace rowtide

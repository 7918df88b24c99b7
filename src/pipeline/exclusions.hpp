// Makes `exclude_columns` fail closed: a misspelt name or a renamed column stops the run before a value is sent.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "catalog/finding.hpp"
#include "catalog/schema.hpp"
#include "config/plan.hpp"

namespace rowtide {

/// The names of each table and its columns, which is all that the checks below read.
std::vector<Relation> to_relations(const Schema& schema);

/// An error for each name in `exclude_columns` that matches no column. A name under `defaults` must match in one
/// table, unless a catalog applies. `other_columns` are the column names of tables that `relations` omits.
Findings find_unmatched_exclusions(const Plan& plan, std::span<const Relation> relations,
                                   const std::set<std::string>& other_columns = {});

/// Throws if a column that the rules exclude in `before` is, or may be, selected in `after`, the same table later.
void check_renamed_exclusions(const Plan& plan, const Relation& before, const Relation& after);

/// Stores, in the state directory, which excluded columns have existed. That distinguishes a dropped column from a
/// misspelt name.
class ExclusionHistory {
 public:
  ExclusionHistory(const Plan& plan, const std::filesystem::path& state_directory);

  /// Throws for a name that has never matched. For tables without column numbers, also compares each with its last
  /// version, as check_renamed_exclusions() does. Then stores what it was given.
  void check(std::span<const Relation> relations, const std::set<std::string>& other_columns = {});

 private:
  void check_renames(std::span<const Relation> relations) const;

  const Plan& plan_;
  std::filesystem::path path_;
  /// Pairs of a table and a column. The table is empty for a name under `defaults`, or else its id or name.
  std::set<std::pair<std::string, std::string>> matched_;
  /// By table, the column names of a source without column numbers.
  std::map<std::string, std::vector<std::string>> columns_;
};

}  // namespace rowtide

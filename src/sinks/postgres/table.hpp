#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "rowtide/relation.hpp"
#include "sinks/postgres/registry.hpp"
#include "sinks/postgres/target_table.hpp"

namespace rowtide::postgres {

/// A new table holds about five of the server's locks until the commit.
constexpr std::size_t tables_per_transaction = 100;

/// All that the sink knows of one table: what the source sends, what the target has, and who wrote it.
struct Table {
  Table(const Plan& plan, RelationPtr source);

  RelationPtr relation;
  const TableRules* rules;
  /// See label().
  std::string name;
  std::string schema;
  /// The quoted, qualified name.
  std::string sql;
  /// A condition on the alias `t` that picks this instance's rows.
  std::string own_rows;
  /// Empty unless several sources share the table.
  std::string instance;
  std::optional<TargetTable> target;
  /// Only if it is on the table that has the name now.
  std::optional<Claim> claim;
  /// Other pipelines' claims that rule this one out.
  std::vector<Claim> rivals;
  /// Some pipeline made the table.
  bool created = false;
  /// In the target it is still a partition of one of this pipeline's tables, which it has left in the source.
  bool left_its_root = false;

  /// Takes in what the target says about this table.
  void learn(const TargetTables& tables, const Claims& claims, const std::string& pipeline);

  /// Throws if there is no such table yet.
  [[nodiscard]] const TargetTable& existing() const;
  /// Its name in a statement that must not reach the tables that inherit from it.
  [[nodiscard]] std::string only() const { return existing().is_partitioned ? sql : "ONLY " + sql; }
  /// Whether this pipeline has written to the table.
  [[nodiscard]] bool is_ours() const { return claim && claim->phase != Phase::declared; }
  [[nodiscard]] bool is_shared() const { return !instance.empty(); }
  [[nodiscard]] bool is_archive() const { return rules->deletes != Deletes::mirror; }
  /// Whether the source is PostgreSQL, whose tables the target follows in every change of shape.
  [[nodiscard]] bool is_replica() const { return relation->id != 0; }
  /// The name in the target. From SQLite, an existing column matches in any case.
  [[nodiscard]] std::string get_column_name(std::string_view source_name) const;
  /// Whether the source sends a value for that column of the target.
  [[nodiscard]] bool is_sent(std::string_view target_name) const;
  /// The names in the target.
  [[nodiscard]] std::vector<std::string> key() const;
  /// Whether the target's primary key is that key.
  [[nodiscard]] bool key_is_enforced() const { return has_primary_key(key()); }
  [[nodiscard]] bool has_primary_key(const std::vector<std::string>& names) const;
  /// The key's one column besides the instance, if it is an integer.
  [[nodiscard]] std::optional<std::string> integer_key() const;
  /// Whether it has columns that the source does not send.
  [[nodiscard]] bool has_own_columns() const;
  /// The claim that says that the table has the relation's shape.
  [[nodiscard]] Claim updated_claim(Phase phase) const;
  /// The same, with the counters that the header has.
  [[nodiscard]] Claim updated_claim(Phase phase, const TableHeader& header) const;
};

/// The type that a column asks for; empty if it does not know yet.
std::string requested_type(const Column& column);

}  // namespace rowtide::postgres

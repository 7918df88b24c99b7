// Tables as the target's own catalog describes them.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "change/sql_type.hpp"
#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "rowtide/relation.hpp"

namespace rowtide::postgres {

/// Built-in types, by their object ids, which never change.
enum class TypeId : std::uint32_t {
  boolean = 16,
  bytea = 17,
  name = 19,
  int8 = 20,
  int2 = 21,
  int4 = 23,
  text = 25,
  json = 114,
  float4 = 700,
  float8 = 701,
  bpchar = 1042,
  varchar = 1043,
  date = 1082,
  timestamp = 1114,
  timestamptz = 1184,
  numeric = 1700,
  uuid = 2950,
  jsonb = 3802,
};

Type family_of(TypeId type);

/// The type members describe the base type where the column has a domain.
struct TargetColumn {
  std::string name;
  std::string sql_type;
  TypeId type_id{};
  bool generated = false;
  bool is_enum = false;
  /// GENERATED ALWAYS AS IDENTITY: no UPDATE may set it.
  bool is_fixed = false;
  bool not_null = false;
  bool has_default = false;
  bool in_primary_key = false;
  /// A view, policy, trigger or foreign key keeps the type from being altered.
  bool has_dependents = false;
  /// If it is inherited: the quoted name of the table that declares it.
  std::string declared_in;
  /// `sql_type` without its modifier. An explicit cast to a length truncates, where an assignment raises an error.
  std::string unconstrained_type;
  /// Qualified if an extension defines it, whose schema need not be in `search_path`.
  std::string equality_operator = "=";

  friend bool operator==(const TargetColumn&, const TargetColumn&) = default;
};

SqlType get_sql_type(const TargetColumn& column);

struct TargetTable {
  std::string schema;
  std::string name;
  std::int64_t oid = 0;
  /// Changes with TRUNCATE.
  std::int64_t filenode = 0;
  bool is_table = true;
  bool is_partitioned = false;
  /// The top of its tree if it is a partition, else zero.
  std::int64_t root = 0;
  /// Empty if there is none.
  std::string primary_key_name;
  bool has_index = false;
  /// It has a foreign key, or one refers to it.
  bool has_foreign_keys = false;
  /// And this pipeline's rows are checked against them.
  bool linked = false;
  /// Triggers of the user's would fire in this session, though not in a replica's.
  bool fires_triggers = false;
  /// Some trigger of the user's fires in only one of the two roles.
  bool has_triggers = false;
  /// Deleting a row, even for a moment, would act on other rows.
  bool deletes_have_effects = false;
  /// The tables that it refers to.
  std::vector<std::int64_t> parents;
  std::vector<TargetColumn> columns;

  [[nodiscard]] const TargetColumn* find(std::string_view column) const;
  friend bool operator==(const TargetTable&, const TargetTable&) = default;
};

struct TargetForeignKey {
  struct Side {
    std::int64_t oid = 0;
    /// As Table::only() gives it.
    std::string table;
    std::string label;
    std::vector<std::string> columns;
  };

  std::string name;
  Side child;
  Side parent;
  /// For each column, the qualified operator that compares the parent's value with the child's.
  std::vector<std::string> operators;
  bool is_validated = true;
  /// ON DELETE CASCADE, SET NULL or SET DEFAULT.
  bool has_delete_action = false;
};

/// Those from and to the table.
std::vector<TargetForeignKey> read_foreign_keys(pg::Connection& connection, const Plan& plan, const TargetTable& table);

using TargetTables = std::map<std::string, TargetTable, std::less<>>;

/// The table with that label, or else each one whose label differs from it only in case.
std::vector<const TargetTable*> find_tables(const TargetTables& tables, std::string_view label);

/// Whatever has a table's name in the schemas that the plan writes to, or only those with these quoted names. By label.
TargetTables reflect_target(pg::Connection& connection, const Plan& plan, std::span<const std::string> only = {});

}  // namespace rowtide::postgres

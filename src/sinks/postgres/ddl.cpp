#include "sinks/postgres/ddl.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "change/converter.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::size_t most_columns = 1590;

/// Whether a column of type `wide` takes every value of type `narrow` as it is.
bool holds(Type wide, Type narrow) {
  if (wide == narrow || wide == Type::text) return true;
  if (wide == Type::numeric) return narrow == Type::integer || narrow == Type::real || narrow == Type::boolean;
  return (wide == Type::integer && narrow == Type::boolean) || (wide == Type::timestamptz && narrow == Type::date);
}

Type common_type(Type one, Type other) {
  for (const Type type : {one, other, Type::numeric}) {
    if (holds(type, one) && holds(type, other)) return type;
  }
  return Type::text;
}

class Planner {
 public:
  Planner(Table table, const DdlContext& context) : table_(std::move(table)), context_(context), key_(table_.key()) {}

  Alterations create() {
    std::vector<std::string> columns;
    for (const Column& column : columns_wanted()) {
      columns.push_back(definition(column) +
                        (std::ranges::contains(key_, column_name(column.name)) ? " NOT NULL" : ""));
    }
    plan_.statements.push_back(fmt::format("CREATE TABLE {} (\n  {}\n)", table_.sql, fmt::join(columns, ",\n  ")));
    return plan_;
  }

  Alterations alter() {
    const TargetTable& target = table_.existing();
    follow_renames();
    follow_renamed_key();
    drop_redefined_generated_columns();
    if (table_.claim && table_.claim->key != key_) plan_.needs_image = true;
    plan_.takes_over = !table_.created && table_.claim && (table_.is_replica() || has_dropped_key_column()) &&
                       table_.claim->key != key_ && table_.has_primary_key(table_.claim->key);
    if ((table_.created || plan_.takes_over) && !target.primary_key_name.empty() && !table_.key_is_enforced())
      release_key();
    relax_dropped();
    for (const Column& column : columns_wanted()) {
      const std::string name = table_.get_column_name(column.name);
      const TargetColumn* present = target.find(name);
      // The ledger assumes that a column which is new to it is NULL in the target, and that any other is filled.
      const bool delivered = table_.claim && table_.claim->columns.contains(name);
      const bool fills_itself = !column.expression.empty() || (present != nullptr && !present->declared_in.empty());
      if (name != deleted_at_column && !fills_itself && (present != nullptr) != delivered) plan_.needs_image = true;
      if (present == nullptr) {
        add_column(column);
      } else if (column.origin == ColumnOrigin::exact) {
        follow_type(column, *present);
        follow_not_null(column, *present);
      } else if (table_.created) {
        fit_type(column, *present, delivered ? table_.claim->columns.at(name) : present->sql_type);
      }
    }
    if (table_.claim) clear_excluded();
    return plan_;
  }

 private:
  [[nodiscard]] std::vector<Column> columns_wanted() const {
    std::vector<Column> columns = table_.relation->columns;
    if (table_.rules->deletes == Deletes::mark) {
      if (table_.relation->find(deleted_at_column)) {
        fail(ErrorKind::usage, "{} already has a column {}, which `deletes: mark` needs. Exclude it", table_.name,
             deleted_at_column);
      }
      columns.push_back({.name = std::string(deleted_at_column), .type = Type::timestamptz});
    }
    if (columns.size() > most_columns) {
      fail(ErrorKind::failed, "{} has {} columns, and the limit is {}. Leave some out with exclude_columns",
           table_.name, columns.size(), most_columns);
    }
    return columns;
  }

  [[nodiscard]] std::string definition(const Column& column) const {
    const std::string type = column.origin == ColumnOrigin::undecided ? "text" : requested_type(column);
    const bool compress = context_.lz4 && (type == "text" || type == "bytea" || type == "jsonb");
    return fmt::format("{} {}{}", quote_name(column_name(column.name)), type, compress ? " COMPRESSION lz4" : "");
  }

  /// An inherited column can be renamed or retyped only where it is declared.
  void alter_table(const std::string& action, const std::string& note = "", const std::string& declared_in = "") {
    plan_.statements.push_back(
        fmt::format("ALTER TABLE {} {}", declared_in.empty() ? table_.sql : declared_in, action));
    if (!note.empty()) plan_.notes.push_back(fmt::format("{}: {}", table_.name, note));
  }

  void add_column(const Column& column) {
    const std::string name = column_name(column.name);
    const std::string note = fmt::format("added the column {}", name);
    if (!column.earlier_value) return alter_table("ADD COLUMN " + definition(column), note);
    plan_.needs_image = plan_.needs_image || column.origin != ColumnOrigin::exact;
    alter_table(fmt::format("ADD COLUMN {} DEFAULT {}", definition(column),
                            column.origin == ColumnOrigin::exact ? pg::quote_literal(*column.earlier_value) : "NULL"),
                note);
    alter_table(fmt::format("ALTER {} DROP DEFAULT", quote_name(name)));
  }

  void follow_renames() {
    if (!table_.claim || !table_.target || table_.claim->source_table != table_.relation->id) return;
    Claim& claim = *table_.claim;
    for (const auto& [earlier, number] : claim.numbers) {
      const auto column = std::ranges::find(table_.relation->columns, number, &Column::number);
      if (column == table_.relation->columns.end() || table_.relation->find(earlier)) continue;
      const std::string name = column_name(column->name);
      const auto present = std::ranges::find(table_.target->columns, earlier, &TargetColumn::name);
      // With both names there, or neither, only an image can tell what the column should hold.
      if ((present != table_.target->columns.end()) == (table_.target->find(name) != nullptr)) continue;
      if (present != table_.target->columns.end()) {
        alter_table(fmt::format("RENAME {} TO {}", quote_name(earlier), quote_name(name)),
                    fmt::format("renamed the column {} to {}", earlier, name), present->declared_in);
        present->name = name;
        stored_names_[name] = earlier;
      }
      claim.columns[name] = claim.columns.extract(earlier).mapped();
      std::ranges::replace(claim.key, earlier, name);
    }
  }

  /// SQLite has no column numbers. But where a column replaces another in the application's primary key, which
  /// foreign keys may reference, renaming is the only way to keep that key.
  void follow_renamed_key() {
    if (table_.is_replica() || table_.created || !table_.claim || !table_.target) return;
    Claim& claim = *table_.claim;
    if (claim.key.size() != key_.size() || !table_.has_primary_key(claim.key)) return;
    for (auto [earlier, name] : std::views::zip(claim.key, key_)) {
      if (table_.is_sent(earlier) || table_.target->find(name) != nullptr) continue;
      alter_table(fmt::format("RENAME {} TO {}", quote_name(earlier), quote_name(name)),
                  fmt::format("renamed the column {} to {}", earlier, name));
      std::ranges::find(table_.target->columns, earlier, &TargetColumn::name)->name = name;
      claim.columns[name] = claim.columns.extract(earlier).mapped();
      earlier = name;
      plan_.needs_image = true;
    }
  }

  [[nodiscard]] bool has_dropped_key_column() const {
    return !std::ranges::all_of(table_.claim.value().key,
                                [&](const std::string& name) { return table_.is_sent(name); });
  }

  /// First, because no column can change its type while a generated one reads it. alter() adds them again.
  void drop_redefined_generated_columns() {
    if (!table_.claim || !table_.target) return;
    const Claim& claim = *table_.claim;
    const auto is_retyped = [&](const Column& column) {
      const auto delivered = claim.columns.find(column.name);
      return column.expression.empty() && delivered != claim.columns.end() &&
             delivered->second != requested_type(column);
    };
    const bool has_retyped_column = std::ranges::any_of(table_.relation->columns, is_retyped);
    for (const Column& column : table_.relation->columns) {
      const TargetColumn* present = table_.target->find(column_name(column.name));
      if (column.expression.empty() || present == nullptr || !present->declared_in.empty()) continue;
      const auto number = claim.numbers.find(present->name);
      const bool is_added_again = number == claim.numbers.end() ? !present->generated : number->second != column.number;
      const bool is_changed = table_.created && (has_retyped_column || has_new_type(column, *present));
      if (!is_added_again && !is_changed) continue;
      alter_table("DROP COLUMN " + quote_name(present->name));
      std::erase_if(table_.target->columns,
                    [name = present->name](const TargetColumn& other) { return other.name == name; });
    }
  }

  [[nodiscard]] bool has_new_type(const Column& column, const TargetColumn& present) const {
    if (!table_.claim) return false;
    const auto delivered = table_.claim->columns.find(present.name);
    if (delivered != table_.claim->columns.end()) return delivered->second != requested_type(column);
    // The name of a column that was dropped earlier is in use again.
    return table_.created || (!present.generated && family_of(present.type_id) != column.type);
  }

  /// A type that the target had from the start is left alone, until the source changes its own.
  void follow_type(const Column& column, const TargetColumn& present) {
    const std::string name = quote_name(present.name);
    const bool changed = has_new_type(column, present);
    if (!column.expression.empty()) {
      if (!present.generated && !table_.created) {
        fail(ErrorKind::failed,
             "{}.{} is generated in the source, so its values are not sent. Make it generated in the target too, or "
             "exclude it",
             table_.name, present.name);
      }
      return;
    }
    if (!changed) return;
    if (present.generated) alter_table(fmt::format("ALTER {} DROP EXPRESSION", name));
    if (present.sql_type == column.sql_type) return;
    // With no rewrite in the source, the stored values are the same in both types.
    // A type of the user's that was renamed is a new one here, with no cast but through text.
    const std::string cast = fmt::format("{}::text::{}", name, column.sql_type);
    if (!context_.image_follows) {
      return retype(present, column.sql_type,
                    family_of(present.type_id) == Type::other ? cast : fmt::format("{}::{}", name, column.sql_type));
    }
    // The planned statements have not run yet, so the server still has a renamed column's former name.
    const std::string stored_name =
        stored_names_.contains(present.name) ? stored_names_.at(present.name) : present.name;
    if (table_.is_archive() || table_.is_shared() ||
        context_.evaluates(fmt::format("{}::text::{}", quote_name(stored_name), column.sql_type)))
      return retype(present, column.sql_type, cast);
    if (present.not_null) plan_.statements.push_back("DELETE FROM " + table_.only());
    retype(present, column.sql_type, "NULL");
  }

  /// Only where the source had it too: a stricter table is the user's own choice.
  void follow_not_null(const Column& column, const TargetColumn& present) {
    if (table_.claim && std::ranges::contains(table_.claim->required, column.number) && !column.not_null &&
        present.not_null && !present.in_primary_key) {
      alter_table(fmt::format("ALTER {} DROP NOT NULL", quote_name(present.name)), "", present.declared_in);
    }
  }

  /// A column that the source has dropped keeps its values, but must not demand one of later rows.
  void relax_dropped() {
    if (!table_.claim) return;
    for (const TargetColumn& column : table_.existing().columns) {
      if (!table_.claim->columns.contains(column.name) || table_.is_sent(column.name)) continue;
      if (column.generated) alter_table(fmt::format("ALTER {} DROP EXPRESSION", quote_name(column.name)));
      if (!column.not_null) continue;
      if (column.in_primary_key && !std::ranges::contains(plan_.statements, drop_key_statement(table_))) release_key();
      if (column.is_fixed) alter_table(fmt::format("ALTER {} DROP IDENTITY", quote_name(column.name)));
      // Every later row would get the same value, which a unique constraint rejects.
      if (column.has_default) alter_table(fmt::format("ALTER {} DROP DEFAULT", quote_name(column.name)));
      alter_table(fmt::format("ALTER {} DROP NOT NULL", quote_name(column.name)));
    }
  }

  void release_key() {
    plan_.needs_image = true;
    plan_.statements.push_back(drop_key_statement(table_));
    plan_.notes.push_back(fmt::format("{}: the key is now ({})", table_.name, fmt::join(key_, ", ")));
    for (const TargetColumn& column : table_.existing().columns) {
      if (column.in_primary_key && !column.is_fixed)
        alter_table(fmt::format("ALTER {} DROP NOT NULL", quote_name(column.name)));
    }
  }

  /// `earlier` is the type that was last asked for, which the user may have changed in the target since.
  void fit_type(const Column& column, const TargetColumn& present, const std::string& earlier) {
    if (column.origin == ColumnOrigin::undecided || present.generated) return;
    const std::string wanted = requested_type(column);
    const Type have = family_of(present.type_id);
    if (column.origin == ColumnOrigin::pinned || column.origin == ColumnOrigin::stamp) {
      if (wanted != earlier && wanted != present.sql_type) pin(present, wanted);
      return;
    }
    if (present.has_dependents || (have == Type::other && wanted == earlier)) return;
    if (holds(have, column.type) && (!earlier.empty() || have == column.type)) return;
    if (have == Type::timestamp && column.type == Type::timestamptz) return;

    if (!context_.has_values(present.name)) {
      plan_.needs_image = plan_.needs_image || column.type == Type::text;
      return retype(present, wanted, "NULL");
    }
    const Type common = common_type(have, column.type);
    if (common == have) return;
    const std::string name = quote_name(present.name);
    if (const std::string& zone = table_.relation->time_zone; common == Type::timestamptz && !zone.empty())
      return retype(present, "timestamptz",
                    fmt::format("{}::timestamp AT TIME ZONE {}", name, pg::quote_literal(zone)));
    if (common != Type::text) {
      // A float cast straight to numeric keeps only 15 digits.
      const std::string_view by_way_of = have == Type::boolean ? "integer" : "text";
      return retype(present, postgres_type(common), fmt::format("{}::{}::{}", name, by_way_of, postgres_type(common)));
    }
    // Only the source knows how each value was spelled.
    plan_.needs_image = true;
    if (column.type != Type::text && rows_are_replaceable() && !present.not_null)
      return retype(present, wanted, "NULL");
    retype(present, "text", name + "::text");
  }

  void pin(const TargetColumn& present, const std::string& type) {
    plan_.needs_image = true;
    // The cast could round, or refuse a value that belongs in quarantine.
    if (rows_are_replaceable()) plan_.statements.push_back("DELETE FROM " + table_.only());
    retype(present, type, fmt::format("{}::text::{}", quote_name(present.name), type));
  }

  void retype(const TargetColumn& present, std::string_view type, const std::string& expression) {
    alter_table(
        fmt::format("ALTER {} TYPE {} USING {}", quote_name(present.name), type, expression),
        fmt::format("the column {} changes from {} to {}, to hold its values", present.name, present.sql_type, type),
        present.declared_in);
  }

  /// Unlike a column that the source has dropped, one that the user takes out must not stay behind.
  void clear_excluded() {
    for (const auto& name : excluded_columns(table_)) {
      plan_.needs_image = true;
      plan_.statements.push_back(fmt::format("UPDATE {0} t SET {1} = NULL WHERE {2} AND {1} IS NOT NULL", table_.only(),
                                             quote_name(name), table_.own_rows));
      plan_.notes.push_back(fmt::format("{}: cleared the column {}, which is no longer selected", table_.name, name));
    }
  }

  [[nodiscard]] bool rows_are_replaceable() const {
    return !table_.is_archive() && !table_.is_shared() && !table_.existing().linked;
  }

  /// As the statements so far leave it.
  Table table_;
  const DdlContext& context_;
  std::vector<std::string> key_;
  Alterations plan_;
  /// By its new name, the name that a renamed column has in the target until the statements run.
  std::map<std::string, std::string> stored_names_;
};

}  // namespace

Alterations plan_alterations(const Table& table, const DdlContext& context) {
  Planner planner(table, context);
  return table.target ? planner.alter() : planner.create();
}

std::vector<std::string> excluded_columns(const Table& table) {
  std::vector<std::string> names;
  if (!table.claim || table.claim->rules == static_cast<std::int64_t>(table.rules->fingerprint())) return names;
  const Claim now = table.updated_claim(Phase::current);
  for (const TargetColumn& column : table.existing().columns) {
    const auto is_column = [&](const std::string& name) { return table.get_column_name(name) == column.name; };
    if (table.claim->columns.contains(column.name) && !now.columns.contains(column.name) && !column.in_primary_key &&
        (!table.rules->selects(column.name) || std::ranges::any_of(table.rules->exclude_columns, is_column))) {
      names.push_back(column.name);
    }
  }
  return names;
}

std::string add_key_statement(const Table& table) {
  std::vector<std::string> key = table.key();
  for (std::string& name : key) name = quote_name(name);
  return fmt::format("ALTER TABLE {} ADD PRIMARY KEY ({})", table.sql, fmt::join(key, ", "));
}

std::string drop_key_statement(const Table& table) {
  return fmt::format("ALTER TABLE {} DROP CONSTRAINT {}", table.sql, quote_name(table.existing().primary_key_name));
}

}  // namespace rowtide::postgres

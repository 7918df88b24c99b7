#include "sources/sqlite/structure.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/text.hpp"
#include "sources/sqlite/reflect.hpp"
#include "sources/sqlite/sql_text.hpp"

namespace rowtide::sqlite {
namespace {

/// SQLite ignores the case of names, and PostgreSQL does not.
std::string as_declared(const TableSchema& table, const std::string& name) {
  const auto found = std::ranges::find(table.columns, lower_case(name),
                                       [](const ColumnSchema& column) { return lower_case(column.name); });
  return found == table.columns.end() ? name : found->name;
}

/// What follows the keyword; nothing if it is not there.
Tokens after(Tokens tokens, std::string_view keyword) {
  const auto found = std::ranges::find_if(tokens, [&](const Token& token) { return token.is(keyword); });
  return found == tokens.end() ? Tokens{} : Tokens{std::next(found), tokens.end()};
}

/// For each foreign key of a CREATE TABLE, by SQLite's numbers, which run from the last to the first.
std::vector<bool> find_deferred(Tokens tokens) {
  std::vector<bool> deferred;
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at].is("references")) deferred.insert(deferred.begin(), false);
    if (!deferred.empty() && tokens[at].is("deferred") && tokens[at - 1].is("initially") && !tokens[at - 3].is("not"))
      deferred.front() = true;
  }
  return deferred;
}

class TableReader {
 public:
  TableReader(const Database& database, const Schema& schema, const TableSchema& table, Structure& whole)
      : database_(database), schema_(schema), table_(table), whole_(whole) {}

  TableStructure read(Tokens definition) {
    found_.relation.table = table_.name;
    read_columns();
    read_counter();
    read_indexes();
    read_foreign_keys(find_deferred(definition));
    if (!after(definition, "check").empty()) leave_out("its CHECK constraints");
    if (!after(after(definition, "on"), "conflict").empty()) leave_out("its ON CONFLICT clauses");
    return std::move(found_);
  }

 private:
  void leave_out(const std::string& what) { whole_.left_out.push_back(fmt::format("{}: {}", table_.name, what)); }

  void read_columns() {
    Statement columns(database_, R"(SELECT name, "notnull", dflt_value, hidden FROM pragma_table_xinfo(?1, 'main'))");
    for (columns.bind({Value::text(table_.name)}); columns.step();) {
      const std::string name = columns.text(0);
      if (columns.integer(3) != 0) {
        leave_out(fmt::format("the expression that generates {}", name));
        continue;
      }
      if (columns.integer(1) != 0) found_.not_null.push_back(name);
      const char* collation = nullptr;
      database_.check(sqlite3_table_column_metadata(database_.get(), "main", table_.name.c_str(), name.c_str(), nullptr,
                                                    &collation, nullptr, nullptr, nullptr));
      if (lower_case(collation) != "binary") leave_out(fmt::format("COLLATE {} in queries on {}", collation, name));

      const std::string sql = columns.text(2);
      if (sql.empty() || lower_case(sql) == "null") continue;
      if (const auto value = parse_default(tokenize(sql))) {
        found_.defaults.push_back({name, *value});
      } else {
        leave_out(fmt::format("the default of {}, {}", name, sql));
      }
    }
  }

  void read_counter() {
    if (table_.primary_key.size() != 1) return;
    const std::string column = table_.key_names().front();
    std::int64_t highest =
        database_.integer(fmt::format("SELECT {0} FROM {1} WHERE typeof({0}) = 'integer' ORDER BY 1 DESC",
                                      quote_name(column), quote_name(table_.name)));
    if (table_.autoincrement) {
      Statement counted(database_, "SELECT seq FROM sqlite_sequence WHERE name = ?1");
      if (counted.bind({Value::text(table_.name)}).step()) highest = std::max(highest, counted.integer(0));
    }
    found_.counters.push_back({.column = column, .sequence = {.value = highest}});
    if (!table_.key_is_rowid) return;
    // The copy may have another key.
    found_.not_null.push_back(column);
    found_.indexes.push_back(
        {.name = fmt::format("{}_{}_key", table_.name, column), .unique = true, .parts = {{column}}});
  }

  void read_indexes() {
    Statement list(database_, R"(SELECT list.name, "unique", sql FROM pragma_index_list(?1, 'main') list
                                 LEFT JOIN sqlite_schema s ON s.name = list.name AND type = 'index' ORDER BY 2 DESC, 1)");
    for (list.bind({Value::text(table_.name)}); list.step();) {
      Index index{.name = list.text(0), .unique = list.integer(1) != 0};
      std::string obstacle = read_parts(index);
      const std::vector<Token> definition = tokenize(list.text(2));
      if (const Tokens where = after(definition, "where"); !where.empty()) {
        index.conditions = parse_conditions(where).value_or(std::vector<Comparison>{});
        for (Comparison& condition : index.conditions) condition.column = as_declared(table_, condition.column);
        if (index.conditions.empty()) obstacle = "its WHERE is more than columns compared with literals";
      }
      if (!obstacle.empty()) {
        whole_.indexes_left_out.push_back(
            fmt::format("{}: the {}index {}: {}", table_.name, index.unique ? "unique " : "", index.name, obstacle));
        continue;
      }
      if (definition.empty()) index.name = name_after_columns(index);
      add(std::move(index));
    }
  }

  /// Returns what keeps the index from being carried over, if anything.
  std::string read_parts(Index& index) {
    Statement parts(database_,
                    R"(SELECT cid, name, "desc", lower(coll) FROM pragma_index_xinfo(?1, 'main') WHERE key)");
    for (parts.bind({Value::text(index.name)}); parts.step();) {
      if (parts.integer(0) < 0) return "it is on an expression";
      const std::string collation = index.unique ? parts.text(3) : "binary";
      if (collation != "binary" && collation != "nocase") return "it has the collation " + collation;
      index.parts.push_back({parts.text(1), parts.integer(2) != 0, collation == "nocase"});
    }
    return "";
  }

  [[nodiscard]] std::string name_after_columns(const Index& index) const {
    std::string name = table_.name;
    for (const IndexPart& part : index.parts) name += '_' + part.column;
    return name + "_key";
  }

  /// Queries and foreign keys cannot use an index that ignores case, so they get a second one.
  void add(Index index) {
    Index exact = index;
    for (IndexPart& part : exact.parts) part.ignores_case = false;
    found_.indexes.push_back(std::move(exact));
    if (std::ranges::none_of(index.parts, &IndexPart::ignores_case)) return;
    index.name += "_nocase";
    found_.indexes.push_back(std::move(index));
  }

  void read_foreign_keys(const std::vector<bool>& deferred) {
    Statement parts(database_, R"(SELECT id, seq, coalesce(name, "table"), "from", "to", on_update, on_delete
                                  FROM pragma_foreign_key_list(?1, 'main')
                                  LEFT JOIN sqlite_schema ON name = "table" COLLATE NOCASE AND type = 'table'
                                  ORDER BY id DESC, seq)");
    for (parts.bind({Value::text(table_.name)}); parts.step();) {
      if (parts.integer(1) == 0) {
        ForeignKey& added = found_.foreign_keys.emplace_back(ForeignKey{.parent = {.table = parts.text(2)}});
        if (parts.text(5) != "NO ACTION") added.options += " ON UPDATE " + parts.text(5);
        if (parts.text(6) != "NO ACTION") added.options += " ON DELETE " + parts.text(6);
        if (deferred.at(static_cast<std::size_t>(parts.integer(0)))) added.options += " DEFERRABLE INITIALLY DEFERRED";
      }
      ForeignKey& key = found_.foreign_keys.back();
      key.columns.push_back(as_declared(table_, parts.text(3)));
      const auto parent = schema_.find(key.parent.table);
      if (parent == schema_.end()) continue;
      if (parts.value(4).is_null()) {
        key.parent_columns = parent->second.key_names();
      } else {
        key.parent_columns.push_back(as_declared(parent->second, parts.text(4)));
      }
    }
  }

  const Database& database_;
  const Schema& schema_;
  const TableSchema& table_;
  Structure& whole_;
  TableStructure found_;
};

}  // namespace

Structure read_structure(const Database& database, const Plan& plan) {
  Structure structure;
  const Schema schema = reflect(database).tables;
  Statement objects(database, R"(SELECT iif(type = 'table' AND rootpage = 0, 'virtual table', type), name, tbl_name, sql
                                 FROM sqlite_schema WHERE type <> 'index' ORDER BY tbl_name, name)");
  while (objects.step()) {
    const std::string type = objects.text(0);
    const std::string name = objects.text(1);
    if (type == "trigger") {
      if (plan.rules(objects.text(2)).enabled)
        structure.left_out.push_back(fmt::format("{}: the trigger {}", objects.text(2), name));
    } else if (type != "table") {
      structure.left_out.push_back(fmt::format("the {} {}", type, name));
    } else if (const auto table = schema.find(name); table != schema.end() && plan.rules(name).enabled) {
      structure.tables.push_back(
          TableReader(database, schema, table->second, structure).read(tokenize(objects.text(3))));
    }
  }
  Statement indexes(database, R"(SELECT tbl_name, name FROM sqlite_schema WHERE type = 'index'
                                 AND name NOT IN (SELECT list.name FROM pragma_index_list(tbl_name, 'main') list))");
  while (indexes.step()) {
    if (!schema.contains(indexes.text(0)) || !plan.rules(indexes.text(0)).enabled) continue;
    structure.indexes_left_out.push_back(
        fmt::format("{}: the index {}: it has the syntax of a newer SQLite", indexes.text(0), indexes.text(1)));
  }
  return structure;
}

}  // namespace rowtide::sqlite

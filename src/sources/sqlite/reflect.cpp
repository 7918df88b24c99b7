#include "sources/sqlite/reflect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "change/hash.hpp"
#include "change/text.hpp"
#include "sources/sqlite/sql_text.hpp"

namespace rowtide::sqlite {
namespace {

class Reflector {
 public:
  explicit Reflector(const Database& database)
      : database_(database),
        columns_(database, "SELECT name, type, pk, hidden = 2, \"notnull\" FROM pragma_table_xinfo(?1, 'main')"),
        indexes_(database, R"(SELECT part.name, list.origin = 'pk', part.seqno, part.coll, part."desc",
                                list."unique" AND (SELECT count(*) FROM pragma_index_info(list.name, 'main')) = 1
                              FROM pragma_index_list(?1, 'main') list, pragma_index_xinfo(list.name, 'main') part
                              WHERE part.key AND NOT list.partial ORDER BY part.seqno)") {}

  void read_columns(TableSchema& table, std::vector<std::string>& skipped_columns) {
    for (columns_.bind({Value::text(table.name)}); columns_.step();) {
      const std::string name = columns_.text(0);
      const bool computed_on_read = columns_.integer(3) != 0;
      if (computed_on_read &&
          !database_.compiles(fmt::format("SELECT {} FROM {}", quote_name(name), quote_name(table.name)))) {
        skipped_columns.push_back(fmt::format("{}.{}", table.name, name));
        continue;
      }
      // Corrected by read_indexes() if the key turns out to have an index of its own.
      if (columns_.integer(2) != 0) table.primary_key = {{.column = table.columns.size()}};
      table.columns.push_back({.name = name, .declared_type = columns_.text(1), .not_null = columns_.integer(4) != 0});
    }
  }

  void read_indexes(TableSchema& table) {
    std::vector<KeyPart> key;
    for (indexes_.bind({Value::text(table.name)}); indexes_.step();) {
      const auto column = table.find(indexes_.text(0));
      if (!column) continue;
      if (indexes_.integer(2) == 0) table.columns[*column].indexed = true;
      if (indexes_.integer(5) != 0) table.columns[*column].unique = true;
      const bool repeated = std::ranges::find(key, *column, &KeyPart::column) != key.end();
      if (indexes_.integer(1) != 0 && repeated) table.key_repeats_column = true;
      if (indexes_.integer(1) != 0 && !repeated) key.push_back({*column, indexes_.text(3), indexes_.integer(4) != 0});
    }
    table.key_is_rowid = key.empty() && !table.primary_key.empty();
    if (table.key_is_rowid) {
      ColumnSchema& column = table.columns[table.primary_key.front().column];
      column.indexed = true;
      int autoincrement = 0;
      database_.check(sqlite3_table_column_metadata(database_.get(), "main", table.name.c_str(), column.name.c_str(),
                                                    nullptr, nullptr, nullptr, nullptr, &autoincrement));
      table.autoincrement = autoincrement != 0;
    } else {
      table.primary_key = key;
    }
  }

 private:
  const Database& database_;
  Statement columns_;
  Statement indexes_;
};

/// SQLite calls a table a shadow table by its name alone, but a full-text table does not create every such table.
bool is_created_by_module(const Database& database, const std::string& name) {
  const std::size_t separator = name.rfind('_');
  const std::string suffix = lower_case(name.substr(separator + 1));
  if (suffix == "docsize" || suffix == "stat") {
    Statement columns(database, R"(SELECT 1 WHERE (SELECT group_concat(name) FROM pragma_table_info(?1, 'main')) IN
                                     ('id,sz', 'id,sz,origin', 'docid,size', 'id,value'))");
    return columns.bind({Value::text(name)}).step();
  }
  if (suffix != "content") return true;
  Statement definition(database, "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?1 COLLATE NOCASE");
  const std::vector<Token> tokens =
      tokenize(definition.bind({Value::text(name.substr(0, separator))}).step() ? definition.text(0) : "");
  bool has_external_content = false;
  for (const auto& [option, equals, value] : tokens | std::views::adjacent<3>) {
    if (!equals.is("=")) continue;
    if (option.is("contentless_unindexed") && value.text == "1") return true;
    // FTS5 accepts any prefix of an option's name.
    has_external_content = has_external_content || std::string_view("content").starts_with(lower_case(option.text));
  }
  return !has_external_content;
}

}  // namespace

Reflection reflect(const Database& database) {
  Reflection reflection;
  Reflector reflector(database);
  // A row without a kind is one that this SQLite could not parse.
  Statement tables(database, R"(
    WITH parsed AS MATERIALIZED (SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main')
    SELECT name, parsed.type, wr, rootpage FROM sqlite_schema stored LEFT JOIN parsed USING (name)
    WHERE stored.type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name)");
  while (tables.step()) {
    TableSchema table{.name = tables.text(0), .without_rowid = tables.integer(2) != 0};
    const std::string kind = tables.text(1);
    if (tables.integer(3) == 0 || (kind == "shadow" && is_created_by_module(database, table.name))) {
      reflection.skipped_tables.push_back(table.name);
    } else if (kind.empty()) {
      reflection.unparsed_tables.push_back(table.name);
      reflection.tables[table.name] = table;
    } else {
      reflector.read_columns(table, reflection.skipped_columns);
      reflector.read_indexes(table);
      reflection.tables[table.name] = table;
    }
  }
  return reflection;
}

Findings check_reflection(const Reflection& reflection, const Plan& plan) {
  Findings findings;
  for (const std::string& table : reflection.unparsed_tables) {
    if (!plan.rules(table).enabled) continue;
    findings.push_back({Severity::error, table, "",
                        fmt::format("rowtide's SQLite, {}, cannot parse its definition", sqlite3_libversion()),
                        "Run rowtide with a newer libsqlite3, or set `enabled: false` for the table"});
  }
  for (const std::string& column : reflection.skipped_columns) {
    findings.push_back({Severity::warning, column, "",
                        "this virtual generated column calls a function that rowtide's SQLite lacks, and is not copied",
                        "Add it to the target as a generated column"});
  }
  return findings;
}

std::uint64_t schema_hash(const Database& database) {
  // A sum, because VACUUM may reorder the rows.
  std::uint64_t hash = 0;
  for (Statement rows(database, "SELECT sql FROM sqlite_schema"); rows.step();) hash += stable_hash(rows.text(0));
  return hash;
}

}  // namespace rowtide::sqlite

#include "support/sqlite.hpp"

#include <fmt/format.h>

#include <span>
#include <sstream>
#include <stdexcept>

namespace rowtide::test {
namespace {

Words lines(const std::string& text) {
  Words all;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) all.push_back(line);
  return all;
}

/// `real_text(x)`: the shortest digits that read back exactly, which SQLite itself does not give.
void real_text(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  std::string text = fmt::format("{}", sqlite3_value_double(*values));
  if (text.find_first_of(".ein") == std::string::npos) text += ".0";
  sqlite3_result_text(context, text.c_str(), -1, SQLITE_TRANSIENT);
}

/// SQLite SQL that gives a column's value as a PostgreSQL constant of `type`.
std::string constant(const std::string& column, const std::string& type) {
  const std::string text = fmt::format("iif(typeof({0}) = 'real', real_text({0}), CAST({0} AS TEXT))", column);
  std::string literal = fmt::format("quote(nullif({}, ''))", text);
  if (type == "text") literal = fmt::format("quote({})", text);
  if (type == "bytea") {
    literal =
        fmt::format(R"(quote(iif({0} IS NULL, NULL, '\x' || hex(iif(typeof({0}) = 'real', {1}, {0})))))", column, text);
  }
  return fmt::format("{} || '::{}'", literal, type);
}

std::string table_difference(Sqlite& source, Sql& target, const std::string& schema, const std::string& table) {
  const std::string name = source(fmt::format(R"(SELECT printf('"%w"', {}))", table));
  const Words columns = lines(source(fmt::format(R"(SELECT printf('"%w"', name) FROM pragma_table_xinfo({}))", table)));
  Words constants;
  for (const std::string& column : columns) {
    constants.push_back(
        constant(column, target(fmt::format("SELECT pg_typeof((NULL::{}.{}).{})", schema, name, column))));
  }
  const std::string rows =
      source(fmt::format("SELECT group_concat('(' || {} || ')') FROM {}", fmt::join(constants, " || ',' || "), name));
  return target(fmt::format(
      R"(WITH copy AS (SELECT {} FROM {}.{}), source AS ({})
         (SELECT 'missing', r::text FROM (TABLE source EXCEPT ALL TABLE copy) r LIMIT 1) UNION ALL
         (SELECT 'extra', r::text FROM (TABLE copy EXCEPT ALL TABLE source) r LIMIT 1))",
      fmt::join(columns, ", "), schema, name, rows.empty() ? "TABLE copy LIMIT 0" : "VALUES " + rows));
}

}  // namespace

std::string Sqlite::operator()(const std::string& sql) {
  if (!handle_) {
    const bool is_new = !std::filesystem::exists(path_);
    sqlite3* handle = nullptr;
    sqlite3_open(path_.c_str(), &handle);
    handle_.reset(handle);
    sqlite3_busy_timeout(handle, 1000);
    sqlite3_create_function(handle, "real_text", 1, SQLITE_UTF8, nullptr, real_text, nullptr, nullptr);
    sqlite3_exec(handle, "PRAGMA secure_delete = off; PRAGMA synchronous = off", nullptr, nullptr, nullptr);
    if (is_new) sqlite3_exec(handle, "PRAGMA journal_mode = wal", nullptr, nullptr, nullptr);
  }
  std::string text;
  const auto print = [](void* out, int count, char** values, char** /*names*/) {
    std::string& printed = *static_cast<std::string*>(out);
    for (const char* value : std::span(values, static_cast<std::size_t>(count))) {
      printed += fmt::format("{}|", value != nullptr ? value : "");
    }
    if (count != 0) printed.back() = '\n';
    return 0;
  };
  if (sqlite3_exec(handle_.get(), sql.c_str(), print, &text, nullptr) != SQLITE_OK) {
    throw std::runtime_error(fmt::format("{}: {}", sqlite3_errmsg(handle_.get()), sql.substr(0, 200)));
  }
  if (!text.empty()) text.pop_back();
  return text;
}

std::string run_newer_sqlite(const std::filesystem::path& database, const std::string& sql) {
  const TemporaryDirectory directory;
  write_file(directory / "script.sql", sql);
  const Outcome outcome =
      Process({project_root() / "build/tools/sqlite/bin/sqlite3", "-bail", database, ".read script.sql"},
              directory.path())
          .wait();
  if (outcome.status != 0) throw std::runtime_error(outcome.log);
  return outcome.out;
}

std::string with_numbers(int count) {
  return fmt::format("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) ", count);
}

std::string difference(Sqlite& source, Sql& target, const std::string& schema) {
  for (const std::string& table :
       lines(source("SELECT quote(name) FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"))) {
    try {
      const std::string row = table_difference(source, target, schema, table);
      if (!row.empty()) return fmt::format("{}: {}", table, row.substr(0, 400));
    } catch (const std::runtime_error& error) {
      return fmt::format("{}: {:.400}", table, error.what());
    }
  }
  return "";
}

}  // namespace rowtide::test

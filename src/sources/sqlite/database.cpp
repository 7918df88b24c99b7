#include "sources/sqlite/database.hpp"

#include <utility>

#include "change/text.hpp"

namespace rowtide::sqlite {

Statement::Statement(const Database& database, const std::string& sql) : database_(&database) {
  sqlite3_stmt* statement = nullptr;
  database.check(sqlite3_prepare_v2(database.get(), sql.c_str(), -1, &statement, nullptr));
  statement_.reset(statement);
}

Statement& Statement::bind(Row parameters) {
  reset();
  sqlite3_stmt* const statement = statement_.get();
  int index = 0;
  for (const Value& value : parameters) {
    ++index;
    // To SQLite a null pointer is NULL, not empty.
    const std::string_view bytes = value.has_bytes() && !value.as_bytes().empty() ? value.as_bytes() : "";
    switch (value.kind()) {
      case ValueKind::integer: database_->check(sqlite3_bind_int64(statement, index, value.as_integer())); break;
      case ValueKind::real: database_->check(sqlite3_bind_double(statement, index, value.as_real())); break;
      case ValueKind::text:
        database_->check(
            sqlite3_bind_text64(statement, index, bytes.data(), bytes.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
        break;
      case ValueKind::bytes:
        database_->check(sqlite3_bind_blob64(statement, index, bytes.data(), bytes.size(), SQLITE_TRANSIENT));
        break;
      default: database_->check(sqlite3_bind_null(statement, index));
    }
  }
  return *this;
}

bool Statement::step() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_->check(code);
  return code == SQLITE_ROW;
}

Value Statement::value(int column) const {
  // One call for the cell, where sqlite3_column_* would look it up three times. Safe, as no thread shares a handle.
  sqlite3_value* const cell = sqlite3_column_value(statement_.get(), column);
  const auto content = [cell](const void* data) {
    return std::string_view{static_cast<const char*>(data), static_cast<std::size_t>(sqlite3_value_bytes(cell))};
  };
  switch (sqlite3_value_type(cell)) {
    case SQLITE_INTEGER: return Value::integer(sqlite3_value_int64(cell));
    case SQLITE_FLOAT: return Value::real(sqlite3_value_double(cell));
    case SQLITE_TEXT: return Value::text(content(sqlite3_value_text(cell)));
    case SQLITE_BLOB: return Value::bytes(content(sqlite3_value_blob(cell)));
    default: return {};
  }
}

std::string Statement::text(int column) const { return to_text(value(column)); }

Database::Database(const std::string& name, int flags, Explain explain) : explain_(std::move(explain)) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(name.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE, nullptr);
  handle_.reset(handle);
  check(code);
  // Otherwise a column that has gone would read as the text of its own quoted name.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
}

void Database::execute(const std::string& sql) const {
  check(sqlite3_exec(get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::integer(const std::string& sql) const {
  Statement statement(*this, sql);
  return statement.step() ? statement.integer(0) : 0;
}

bool Database::compiles(const std::string& sql) const {
  sqlite3_stmt* statement = nullptr;
  const int code = sqlite3_prepare_v2(get(), sql.c_str(), -1, &statement, nullptr);
  sqlite3_finalize(statement);
  if ((code & UINT8_MAX) != SQLITE_ERROR) check(code);
  return code == SQLITE_OK;
}

void Database::check(int code) const {
  if (code == SQLITE_OK) return;
  throw explain_(code, sqlite3_extended_errcode(get()) == code ? sqlite3_errmsg(get()) : sqlite3_errstr(code));
}

}  // namespace rowtide::sqlite

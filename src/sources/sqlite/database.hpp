// SQLite's C interface behind owning types.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "rowtide/error.hpp"
#include "rowtide/value.hpp"

namespace rowtide::sqlite {

class Database;

/// It must not outlive its Database.
class Statement {
 public:
  Statement(const Database& database, const std::string& sql);

  /// Starts over with these parameters, which are copied.
  Statement& bind(Row parameters);
  Statement& bind(std::initializer_list<Value> parameters) { return bind(Row{parameters}); }
  /// Moves to the next row, if there is one.
  bool step();
  /// Lets go of the present row, and of the read lock that comes with it.
  void reset() { sqlite3_reset(statement_.get()); }

  /// Valid until the next step.
  [[nodiscard]] Value value(int column) const;
  [[nodiscard]] std::string text(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

 private:
  const Database* database_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, &sqlite3_finalize};
};

class Database {
 public:
  /// Turns an extended result code and SQLite's message into an error that says what to do about this file.
  using Explain = std::function<Error(int code, std::string_view message)>;

  Database(const std::string& name, int flags, Explain explain);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() = default;

  void execute(const std::string& sql) const;
  /// The first column of the first row, or zero.
  [[nodiscard]] std::int64_t integer(const std::string& sql) const;
  [[nodiscard]] bool compiles(const std::string& sql) const;

  [[nodiscard]] sqlite3* get() const { return handle_.get(); }
  void check(int code) const;

 private:
  Explain explain_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)> handle_{nullptr, &sqlite3_close_v2};
};

}  // namespace rowtide::sqlite

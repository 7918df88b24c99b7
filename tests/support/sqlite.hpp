// The application's side of a SQLite database, and the judge of its copy.
#pragma once

#include <sqlite3.h>

#include <filesystem>
#include <memory>
#include <string>

#include "support/postgres.hpp"

namespace rowtide::test {

/// A writer with a busy timeout of one second. It opens the file, in WAL mode if it is new, when first used.
class Sqlite {
 public:
  explicit Sqlite(std::filesystem::path path) : path_(std::move(path)) {}

  /// Runs statements and returns their rows as `psql -At` would print them. Throws on an error.
  std::string operator()(const std::string& sql);
  void close() { handle_.reset(); }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, &sqlite3_close};
};

/// Runs statements in the shell of a newer SQLite than rowtide links, and returns what it prints. Throws on an error.
std::string run_newer_sqlite(const std::filesystem::path& database, const std::string& sql);

/// A table `n` of the numbers `i` from 1 to `count`, to go before an INSERT or SELECT.
std::string with_numbers(int count);

/// A row that only one side has, or empty if each table equals its copy. The server reads the source's values as the
/// types of the copy's columns.
std::string difference(Sqlite& source, Sql& target, const std::string& schema = "public");

}  // namespace rowtide::test

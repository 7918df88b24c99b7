#pragma once

#include <string>

#include "support/random.hpp"
#include "support/sqlite.hpp"

namespace rowtide::test {

/// An application that does everything that SQLite lets it, to tables of every shape.
class RandomWriter {
 public:
  /// Creates and fills the first tables.
  RandomWriter(Sqlite& app, Random& random, int rows);

  void change_rows();
  void change_schema();
  /// A checkpoint or vacuum of some kind, or closing the file.
  void maintain();
  /// Any of those, mostly the first.
  void act();

 private:
  void create_table();
  std::string table();
  std::string value();
  std::string some_rows();

  Sqlite& app_;
  Random& random_;
  int rows_;
  int tables_ = 0;
  int columns_ = 0;
};

}  // namespace rowtide::test

// What it takes to make a target table fit its relation. Nothing here talks to the server.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

struct Alterations {
  std::vector<std::string> statements;
  /// One line for the log about each.
  std::vector<std::string> notes;
  /// The rows that are there will be wrong until the source has sent all of them again.
  bool needs_image = false;
  /// The user's table loses its key, as the source's has, and rowtide is to build the new one.
  bool takes_over = false;
};

struct DdlContext {
  /// The server can compress with lz4.
  bool lz4 = false;
  bool image_follows = false;
  /// Whether any row has a value in the column.
  std::function<bool(const std::string& column)> has_values = [](const std::string&) { return true; };
  /// Whether the expression has a value for every row.
  std::function<bool(const std::string& expression)> evaluates = [](const std::string&) { return true; };
};

/// All but the primary key, which is best built after the rows.
Alterations plan_alterations(const Table& table, const DdlContext& context);

/// Columns that were copied before, and that the configuration now leaves out.
std::vector<std::string> excluded_columns(const Table& table);

std::string add_key_statement(const Table& table);
std::string drop_key_statement(const Table& table);

}  // namespace rowtide::postgres

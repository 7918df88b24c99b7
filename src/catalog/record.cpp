#include "catalog/record.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "catalog/yaml.hpp"
#include "change/fail.hpp"

namespace rowtide {
namespace {

std::vector<std::string> columns_that_are(const TableSchema& table, bool ColumnSchema::* property) {
  std::vector<std::string> names;
  for (const ColumnSchema& column : table.columns) {
    if (column.*property) names.push_back(column.name);
  }
  return names;
}

}  // namespace

std::string write_record(const Schema& schema) {
  std::string text = "# Recorded by `rowtide catalog capture`.\ntables:\n";
  for (const auto& [name, table] : schema) {
    text += fmt::format("  {}:\n    key: {}\n", yaml_scalar(name), yaml_list(table.key_names()));
    if (table.autoincrement) text += "    autoincrement: true\n";
    if (table.without_rowid) text += "    without_rowid: true\n";
    text += fmt::format("    indexed: {}\n    unique: {}\n    columns:\n",
                        yaml_list(columns_that_are(table, &ColumnSchema::indexed)),
                        yaml_list(columns_that_are(table, &ColumnSchema::unique)));
    for (const ColumnSchema& column : table.columns) {
      text += fmt::format("      {}: {}\n", yaml_scalar(column.name), yaml_scalar(column.declared_type));
    }
  }
  return text;
}

Schema read_record(const std::filesystem::path& file) {
  const Yaml document = Yaml::load(file);
  document.allow_keys({"tables"});
  Schema schema;
  for (const auto& [name, node] : document["tables"].members()) {
    node.allow_keys({"key", "autoincrement", "without_rowid", "indexed", "unique", "columns"});
    TableSchema& table = schema[name];
    table = {.name = name,
             .without_rowid = node["without_rowid"].flag_or(false),
             .autoincrement = node["autoincrement"].flag_or(false)};
    const std::vector<std::string> indexed = node["indexed"].texts();
    const std::vector<std::string> unique = node["unique"].texts();
    for (const auto& [column, type] : node["columns"].members()) {
      table.columns.push_back(
          {column, type.text_or(""), std::ranges::contains(indexed, column), std::ranges::contains(unique, column)});
    }
    for (const std::string& column : node["key"].texts()) {
      const auto index = table.find(column);
      if (!index) node["key"].reject(column + " is not among the columns");
      table.primary_key.push_back({.column = *index});
    }
  }
  return schema;
}

std::map<std::string, Schema> read_records(const std::vector<std::filesystem::path>& paths) {
  std::map<std::string, Schema> records;
  for (const std::filesystem::path& path : paths) {
    if (!std::filesystem::is_directory(path)) {
      records[path.string()] = read_record(path);
      continue;
    }
    for (const auto& file : std::filesystem::directory_iterator(path)) {
      if (file.path().extension() == ".yaml") records[file.path().string()] = read_record(file.path());
    }
  }
  if (records.empty()) fail(ErrorKind::usage, "no record was found. Make one with `rowtide catalog capture DATABASE`");
  return records;
}

}  // namespace rowtide

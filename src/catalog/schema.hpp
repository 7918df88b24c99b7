// The facts about a SQLite database that replication depends on.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rowtide {

struct ColumnSchema {
  std::string name;
  std::string declared_type;
  /// An index, or the rowid, finds rows by this column.
  bool indexed = false;
  /// A unique index has this column alone.
  bool unique = false;
  bool not_null = false;
  /// The PostgreSQL type of the key that it references, once that is resolved. Otherwise empty.
  std::string referenced_type;
};

struct KeyPart {
  std::size_t column = 0;
  std::string collation = "BINARY";
  bool descending = false;
};

struct TableSchema {
  std::string name;
  std::vector<ColumnSchema> columns;
  std::vector<KeyPart> primary_key;
  bool without_rowid = false;
  /// The primary key is another name for the rowid.
  bool key_is_rowid = false;
  bool autoincrement = false;
  /// The primary key has one column twice, under two collations; `primary_key` lists it once.
  bool key_repeats_column = false;

  [[nodiscard]] std::optional<std::size_t> find(std::string_view column) const {
    for (std::size_t index = 0; index < columns.size(); ++index) {
      if (columns[index].name == column) return index;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_indexed(std::string_view column) const {
    const auto index = find(column);
    return index && columns[*index].indexed;
  }

  [[nodiscard]] std::vector<std::string> key_names() const {
    std::vector<std::string> names;
    names.reserve(primary_key.size());
    for (const KeyPart& part : primary_key) names.push_back(columns[part.column].name);
    return names;
  }
};

/// Ordinary tables by name.
using Schema = std::map<std::string, TableSchema, std::less<>>;

}  // namespace rowtide

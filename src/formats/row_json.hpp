// What every format needs to write a row as a JSON object.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "change/converter.hpp"
#include "formats/json_value.hpp"
#include "rowtide/relation.hpp"

namespace rowtide::formats {

/// `"name":` for each column.
inline std::vector<std::string> column_labels(const Relation& relation) {
  std::vector<std::string> labels;
  for (const Column& column : relation.columns) {
    append_string(labels.emplace_back(), column.name);
    labels.back() += ':';
  }
  return labels;
}

/// A value that was not sent may be in the change's other row.
inline const Value& cell(Row row, Row fallback, std::size_t column) {
  return row[column].is_absent() && !fallback.empty() ? fallback[column] : row[column];
}

/// Converts values to their columns' types. One that a pinned type cannot hold stays as it is, since events have no
/// quarantine.
class RowConverter {
 public:
  explicit RowConverter(const Relation& relation) {
    for (const Column& column : relation.columns) {
      const bool is_added = column.origin == ColumnOrigin::pinned || column.origin == ColumnOrigin::stamp;
      std::optional<Converter>& converter = converters_.emplace_back();
      if (column.origin == ColumnOrigin::exact || (relation.id != 0 && !is_added)) continue;
      // A JSON array is of more use to a consumer than PostgreSQL's syntax for it.
      const SqlType type = SqlType::from_column(column);
      converter.emplace(type.is_array ? SqlType{} : type, relation, column);
    }
  }

  /// Valid until the next call for that column.
  Value convert(std::size_t column, const Value& value) {
    std::optional<Converter>& converter = converters_[column];
    return converter ? converter->convert(value).value_or(value) : value;
  }

 private:
  std::vector<std::optional<Converter>> converters_;
};

/// Ends an object or array, each of whose members has a comma after it.
inline void close(std::string& out, char bracket) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

}  // namespace rowtide::formats

// Databases with the schema of an Apiary release.
#pragma once

#include <fmt/format.h>

#include "catalog/record.hpp"
#include "support/mirror.hpp"

namespace rowtide::test {

inline std::filesystem::path records_folder() { return project_root() / "testdata/schema"; }

/// SQL that makes the recorded tables, empty.
inline std::string sql_for(const Schema& record) {
  std::string sql;
  for (const auto& [name, table] : record) {
    Words columns;
    std::string indexes;
    for (const ColumnSchema& column : table.columns) {
      columns.push_back(fmt::format(R"("{}" {})", column.name, column.declared_type));
      if (!column.indexed) continue;
      indexes += fmt::format(R"(CREATE {0} INDEX "{1} by {2}" ON "{1}"("{2}");)", column.unique ? "UNIQUE" : "", name,
                             column.name);
    }
    sql += fmt::format(R"(CREATE TABLE "{}"({}, PRIMARY KEY("{}" {})) {}; {})", name, fmt::join(columns, ", "),
                       fmt::join(table.key_names(), R"(", ")"), table.autoincrement ? "AUTOINCREMENT" : "",
                       table.without_rowid ? "WITHOUT ROWID" : "", indexes);
  }
  return sql;
}

class ApiaryTest : public MirrorTest {
 protected:
  ApiaryTest() {
    schema = "apiary";
    app(sql_for(read_record(records_folder() / "apiary-0.17.yaml")));
  }
};

}  // namespace rowtide::test

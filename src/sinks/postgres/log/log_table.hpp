#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "change/key_row.hpp"
#include "pg/statements.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/row_encoder.hpp"
#include "sinks/postgres/session.hpp"

namespace rowtide::postgres {

/// A table that takes changes in the order of a log.
struct LogTable {
  LogTable(Session& session, Table shaped, bool keys_may_repeat)
      : table(std::move(shaped)),
        encoder(table, session.escaped_columns),
        lenient(keys_may_repeat || table.is_archive()) {}

  Table table;
  RowEncoder encoder;
  /// It may have a row that is inserted, and lack one that is updated or deleted.
  bool lenient;
  /// The temporary table for its set-based statements, once that is made.
  std::string stage;
  /// By the shape of a change: its operation, and which values it has.
  std::map<std::string, pg::Statements::Id> statements;
  /// Since the last commit.
  RowCounts counts;
  /// An update found no row, and did not have all of it to put it back.
  bool has_lost_rows = false;

  [[nodiscard]] bool marks() const { return table.rules->deletes == Deletes::mark; }
  /// `DELETE FROM table t`, or what takes its place.
  [[nodiscard]] std::string removal() const {
    return marks() ? fmt::format("UPDATE {} t SET {} = now()", table.only(), deleted_at_column)
                   : "DELETE FROM " + table.only() + " t";
  }
  /// A condition on `t` for the rows that the source has.
  [[nodiscard]] std::string live_rows() const {
    return marks() ? fmt::format("{} AND t.{} IS NULL", table.own_rows, deleted_at_column) : table.own_rows;
  }

  [[nodiscard]] bool moves_key(const RowChange& change) const { return rowtide::moves_key(*table.relation, change); }
};

/// A change that waits to be applied.
struct LogChange {
  LogTable* table;
  RowChange change;
};

}  // namespace rowtide::postgres

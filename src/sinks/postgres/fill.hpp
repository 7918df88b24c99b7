#pragma once

#include <cstddef>

#include "sinks/postgres/row_encoder.hpp"
#include "sinks/postgres/session.hpp"

namespace rowtide::postgres {

/// A first image of a table that has no rows to compare it with. It needs no stage, and goes straight into the table
/// as part of the open transaction. If the server refuses a row, the next attempt uses a stage.
class Fill {
 public:
  /// Must be asked before the table is altered.
  static bool serves(Session& session, Table& table, const TableHeader& header);

  /// `table` has its relation's shape.
  Fill(Session& session, Table table, TableHeader header);

  [[nodiscard]] const Table& table() const { return table_; }
  void write(const RowBatch& batch, std::size_t first, std::size_t last);
  /// Builds the key and claims the table.
  RowCounts finish();

 private:
  [[noreturn]] void give_up();

  Session& session_;
  Table table_;
  TableHeader header_;
  RowEncoder encoder_;
  RowCounts counts_;
};

}  // namespace rowtide::postgres

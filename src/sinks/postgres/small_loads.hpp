#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/sink.hpp"
#include "sinks/postgres/session.hpp"

namespace rowtide::postgres {

/// The first copies of small, new tables. One by one, each would take some twenty round trips; so they wait, and many
/// land in one transaction.
class SmallLoads {
 public:
  explicit SmallLoads(Session& session) : session_(session) {}

  /// A load that turns out to be large, or is not of a plain new table, goes the usual way.
  std::unique_ptr<TableLoad> start(const TableHeader& header, const Position& position);
  /// Null unless the table's load has finished, and waits.
  [[nodiscard]] RelationPtr waiting_as(const std::string& table) const;
  /// Must come before anything else is written.
  void land();

 private:
  struct Waiting {
    std::string name;
    TableHeader header;
    RowBatch rows;
    /// Those that the source gave with the header, the rows and the end.
    Position at_start;
    Position at_rows;
    Position at_end;
  };
  class Load;

  /// Starts the usual load, and writes to it what has waited.
  std::unique_ptr<TableLoad> load_alone(const Waiting& waiting);
  /// Returns false if a table or a row needs more care. The transaction is open either way.
  bool write_together(const std::vector<Waiting>& loads);
  bool insert(const Table& table, const RowBatch& rows);

  Session& session_;
  std::vector<Waiting> waiting_;
  std::size_t bytes_ = 0;
};

}  // namespace rowtide::postgres

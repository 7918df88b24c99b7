#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pipeline/sink.hpp"
#include "sinks/postgres/session.hpp"
#include "sinks/postgres/shared_stage.hpp"
#include "sinks/postgres/stage_sql.hpp"

namespace rowtide::postgres {

/// What becomes of the rows that do not fit.
enum class Refusals : std::uint8_t { quarantined, counted };

/// A temporary table that gathers one table's changes, so that set-based statements can apply them.
/// It is used again by later transactions, for as long as the table keeps its shape.
class Stage {
 public:
  /// How many rows wait, by what they ask for.
  struct Counts {
    std::uint64_t inserts = 0;
    /// Arrivals too.
    std::uint64_t updates = 0;
    std::uint64_t deletes = 0;
  };

  Stage(Session& session, Table table, std::string name, Refusals refusals = Refusals::quarantined);
  /// Borrows `shared` until recycle().
  Stage(Session& session, Table table, SharedStage& shared);

  void open(const TableHeader& header);
  void write(const RowBatch& batch, std::size_t first, std::size_t last);
  /// Reduces what was written to one change for each key that differs from the table.
  void close();
  /// In place of all that, for a stage that was filled by SQL.
  void take_over();
  /// For applying ranges of its rows.
  void create_index();
  /// Empties the stage. Returns false if it cannot be used again, being borrowed or too full of dead rows.
  bool recycle();
  void drop();

  [[nodiscard]] Table& table() { return table_; }
  [[nodiscard]] const TableHeader& header() const { return header_; }
  [[nodiscard]] const StageSql& sql() const { return sql_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  /// Those from and to the table, read once.
  const std::vector<TargetForeignKey>& get_foreign_keys();
  /// The number of rows that the source sent.
  [[nodiscard]] std::uint64_t received() const { return received_; }
  /// Rows that close() deleted, as the key cannot identify them.
  [[nodiscard]] std::uint64_t unkeyed() const { return unkeyed_; }
  /// Rows that write() put in quarantine.
  [[nodiscard]] std::uint64_t refused() const { return refused_; }

 private:
  /// Where one change begins in the COPY data.
  struct Span {
    std::size_t index;
    std::size_t offset;
    std::uint64_t number;
  };

  struct Rejection {
    Span row;
    std::string reason;
  };

  [[nodiscard]] StagedOp op_for(Operation operation) const;
  [[nodiscard]] std::string destination() const { return compares_ ? image_of(sql_.name()) : sql_.name(); }
  /// Appends the encoder's last row.
  void append_row(CopyData& data, StagedOp op, std::uint64_t number, std::string_view key) const;
  std::vector<Rejection> send(const CopyData& data, std::span<const Span> rows);
  [[nodiscard]] std::string describe_copy_error(const pg::ServerError& error) const;
  void compare_image();
  void compare_keyless_image();
  /// The statement that gets rid of a temporary table, or of its rows if it is borrowed.
  [[nodiscard]] std::string disposal(const std::string& table) const;

  Session& session_;
  Table table_;
  RowEncoder encoder_;
  StageSql sql_;
  Refusals refusals_ = Refusals::quarantined;
  bool is_borrowed_ = false;
  TableHeader header_;
  std::optional<std::vector<TargetForeignKey>> foreign_keys_;
  /// An image is coming, and the table has rows to compare it with.
  bool compares_ = false;
  Counts counts_;
  std::uint64_t received_ = 0;
  std::uint64_t unkeyed_ = 0;
  std::uint64_t refused_ = 0;
  std::uint64_t rows_ever_ = 0;
};

}  // namespace rowtide::postgres

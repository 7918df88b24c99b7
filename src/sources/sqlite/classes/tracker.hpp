// The table classes. Each answers one question: which rows may have changed?
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/plan.hpp"
#include "sources/sqlite/identity.hpp"
#include "sources/sqlite/ledger.hpp"

namespace rowtide::sqlite {

/// The identities of rows to compare, or else every row.
class Candidates {
 public:
  void add(std::string identity);
  /// Adds each row of a query whose first columns make an identity.
  void add_rows(Statement& rows, const IdentityCodec& codec);
  void add_everything();

  [[nodiscard]] bool is_everything() const { return everything_; }
  /// In rising order, each once.
  const std::vector<std::string>& sorted();

 private:
  bool everything_ = false;
  std::vector<std::string> identities_;
};

/// What a tracker may look at, and where it keeps what it must remember until the next pass.
struct Probe {
  const Database& database;
  const Plan& plan;
  const Schema& schema;
  bool utf8_database;
  const TableSchema& table;
  Ledger& ledger;
  Shelf notes;

  [[nodiscard]] const TableEntry& entry() const { return plan.rules(table.name).entry; }
  [[nodiscard]] IdentityCodec codec() const { return {table, utf8_database}; }
  /// `SELECT <identity>[, <more>] FROM <table>`
  [[nodiscard]] std::string select(std::string_view more = "") const;
  /// Nothing if there is no such note yet.
  [[nodiscard]] std::optional<std::string> recall(std::string_view topic) const;
  void note(std::string_view topic, std::string_view bytes) const;
};

/// Adds the rows that may have changed since it was last called with the same notes, if the class's promise holds.
using Tracker = void (*)(const Probe& probe, Candidates& candidates);

Tracker tracker_for(TableClass table_class);

// The parts that the classes are made of.

/// Rows past the highest rowid of the last pass, whatever their cursor says.
void find_new_rows(const Probe& probe, Candidates& candidates);
/// Rows at or past the highest cursor of the last pass; for a timestamp, less the overlap.
void find_rows_past_cursor(const Probe& probe, Candidates& candidates);
/// Rows whose cursor is NULL, or of a kind that cannot be compared.
void find_rows_without_cursor(const Probe& probe, Candidates& candidates);
/// Rows that are, or at the last pass were, in a state that is NULL or not terminal.
void find_open_rows(const Probe& probe, Candidates& candidates);
/// Children of the rows that the parent's class finds.
void find_children(const Probe& probe, Candidates& candidates);

}  // namespace rowtide::sqlite

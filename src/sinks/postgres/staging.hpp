#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sinks/postgres/fill.hpp"
#include "sinks/postgres/guards.hpp"
#include "sinks/postgres/stage.hpp"

namespace rowtide::postgres {

/// The images and net changes of one transaction, which wait in stages until all are there. Among very many
/// tables, most take turns in one shared stage instead.
class Staging {
 public:
  explicit Staging(Session& session) : session_(session) {}

  /// Whether the stage of an earlier transaction can take these rows.
  [[nodiscard]] bool can_reuse(const TableHeader& header) const;
  /// `table` has its relation's shape. `contested` says that its rows belong to others.
  void add(Table table, bool contested);
  /// In place of add() and open(), for a table that a Fill serves.
  void fill(Table table, const TableHeader& header);
  /// Before a table is defined. A commit of several transactions may bring it twice, and its stage is then applied.
  void finish(const std::string& table);
  void forget(const std::string& table);
  void open(const TableHeader& header);
  void write(const RowBatch& batch, std::size_t first, std::size_t last);
  /// Checks the open stages against the guards, and moves their rows into the tables.
  void apply();
  /// After a commit: reports what it did.
  void settle();
  /// After a rollback.
  void reset();

 private:
  /// Applies the stage that has borrowed the shared one, ahead of the others.
  void vacate();
  void finish_fill();
  void land(std::span<Stage* const> stages, std::span<const Claim> claims);
  Claim next_claim(Stage& stage);

  Session& session_;
  std::map<std::string, Stage> stages_;
  std::vector<Stage*> open_;
  std::vector<Stage*> contested_;
  std::optional<Fill> fill_;
  SharedStage shared_;
  Stage* borrower_ = nullptr;
  /// Own stages that this transaction has made.
  std::size_t made_ = 0;
  Stakes stakes_;
  std::map<std::string, RowCounts> applied_;
};

}  // namespace rowtide::postgres

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipeline/scan.hpp"
#include "sinks/postgres/session.hpp"
#include "sinks/postgres/stage.hpp"

namespace rowtide::postgres {

/// How one table's copy compares with its source.
struct Verdict {
  struct Rows {
    std::uint64_t count = 0;
    /// The keys of the first few.
    std::vector<std::string> keys;
  };

  std::string table;
  /// In the source.
  std::uint64_t rows = 0;
  Rows missing;
  Rows extra;
  /// A row that the table's types cannot hold counts here too.
  Rows different;
  /// What keeps the rows from being compared at all.
  std::string obstacle;

  [[nodiscard]] bool is_equal() const { return obstacle.empty() && missing.count + extra.count + different.count == 0; }
};

enum class Repair : std::uint8_t { no, yes };

/// Compares a source's rows with the rows in the target.
///
/// Beside a running sync, a row may differ only because its change is on the way. So a difference counts only if it is
/// found again, with both versions unchanged, after the sync has delivered all that was committed when it was read.
class Verifier {
 public:
  Verifier(const Plan& plan, const std::string& source_identity);

  [[nodiscard]] std::vector<std::string> delivered_key(const Relation& relation) const;
  [[nodiscard]] bool sync_is_running() const { return session_.registry.is_running(); }
  /// `scan` is enriched. The verdict is that from before any repair.
  Verdict verify(const TableScan& scan, Repair repair);

 private:
  [[nodiscard]] static std::string find_obstacle(const Table& table);
  std::uint64_t stage_source(Stage& image, const TableScan& scan);
  std::uint64_t stage_differences(Stage& differences, const Stage& image, bool only_suspects);
  void await_sync(const Table& table);
  Verdict::Rows list(const std::string& stage, std::string_view operations);
  void apply(Stage& differences);

  Metrics metrics_;
  Session session_;
};

}  // namespace rowtide::postgres

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pipeline/sink.hpp"
#include "sources/sqlite/bookmark.hpp"
#include "sources/sqlite/classes/tracker.hpp"
#include "sources/sqlite/pages/page_tracker.hpp"
#include "sources/sqlite/tracked_table.hpp"

namespace rowtide::sqlite {

/// What the passes and loads of one delivery share.
struct Round {
  const Plan& plan;
  const Schema& schema;
  const std::filesystem::path& state_folder;
  SourceFile& file;
  Ledger& ledger;
  PageTracker& pages;
  Bookmark& bookmark;
  Sink& sink;
  Metrics& metrics;
  bool utf8_database;
  /// The sink may have rows that neither it nor the ledger knows of.
  bool starting_over;
  /// Since the last pass.
  Rewrite rewrite;

  /// If not, the sink takes each row of an image for a change, and only the ledger can tell what differs.
  [[nodiscard]] bool sink_compares() const { return sink.traits().compares; }
  /// Whether anything will ever compare more of the table than its class names.
  [[nodiscard]] bool tracks_pages_of(const TrackedTable& table) const { return table.is_snapshot() || plan.audit; }
  /// Asks the table's class which rows may have changed.
  [[nodiscard]] Candidates select(const TrackedTable& table) const;
  /// Forgets every row of the table, so that all of them will be found new.
  void forget_rows(TrackedTable& table) const;
  /// `sqlite_sequence`, by table.
  [[nodiscard]] std::map<std::string, std::int64_t> sequences() const;
  /// Records that the sink is about to be given the table as it now is.
  TableHeader announce(TrackedTable& table, Coverage coverage,
                       const std::map<std::string, std::int64_t>& sequences) const;
  void save(TrackedTable& table) const;
  /// Commits the ledger, and returns the position that the sink must store for it.
  [[nodiscard]] Position commit() const;
};

TableState saved_state(Ledger& ledger, const std::string& table);

}  // namespace rowtide::sqlite

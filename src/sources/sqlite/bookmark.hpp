#pragma once

#include <cstdint>
#include <string>

#include "pipeline/sink.hpp"
#include "sources/sqlite/ledger.hpp"
#include "sources/sqlite/source_file.hpp"

namespace rowtide::sqlite {

/// Whether the whole file was written anew. VACUUM and a restore through the backup API leave the same traces.
enum class Rewrite : std::uint8_t {
  none,
  /// The change counter has risen by one, as it does for a restore with no other commit.
  alone,
  among_commits,
};

/// Counters of a database that only move one way while an application works on it.
struct FileMarks {
  std::string identity;
  std::int64_t change_counter = 0;
  std::int64_t schema_version = 0;
  std::uint64_t schema_hash = 0;
  /// Zero under auto_vacuum, where the file may shrink at any time.
  std::int64_t page_count = 0;
  std::int64_t sequence_sum = 0;

  static FileMarks read(SourceFile& file);
  /// Whether no application can have made this file of the `earlier` one: it was replaced or restored.
  [[nodiscard]] bool breaks_with(const FileMarks& earlier) const;
  [[nodiscard]] Rewrite find_rewrite(const FileMarks& earlier) const;
};

/// A SQLite source's position.
struct Bookmark {
  LedgerMark ledger = LedgerMark::empty;
  std::int64_t generation = 0;
  /// The schema cookie when the copy was last complete, or -1 during the first load.
  std::int64_t complete_at = -1;
  FileMarks file;

  [[nodiscard]] Position encode() const;
  static Bookmark decode(const Position& position);
};

}  // namespace rowtide::sqlite

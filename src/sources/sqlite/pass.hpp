#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "change/spool.hpp"
#include "sources/sqlite/differ.hpp"
#include "sources/sqlite/round.hpp"

namespace rowtide::sqlite {

enum class Depth : std::uint8_t {
  /// Compare the rows that the table's class names.
  by_class,
  /// Compare every row that may have changed, and report the changes that the class did not name.
  audit,
  /// Compare every row.
  full,
};

/// The net changes up to one snapshot, as one transaction of the sink.
///
/// They are spooled first and delivered after the snapshot has ended, so a slow target never holds up the source.
class Pass {
 public:
  Pass(const Round& round, Depth depth);

  /// `changed` is where the table's pages differ from the last pass: everywhere, if they are not tracked.
  void compare(TrackedTable& table, const Ranges& changed);
  /// The file must be paused.
  void deliver(bool position_moved);

 private:
  struct Changes {
    TableHeader header;
    std::vector<Spool::Ticket> batches;
    bool has_inserts = false;
    bool keeps_deleted = false;
    std::uint64_t update_count = 0;
    /// Only those that the sink applies.
    std::uint64_t delete_count = 0;
  };

  [[nodiscard]] bool may_be_restored(TrackedTable& table) const;
  [[nodiscard]] bool is_settled(TrackedTable& table) const;
  Changes scan(TrackedTable& table, Coverage coverage, const Ranges& changed);
  void scan_range(Differ& differ, Range range, Changes& changes);
  void settle_moved_keys(Differ& differ, Changes& changes);
  void spool(Differ& differ, Changes& changes);
  void flush_and_yield(Differ& differ, Changes& changes);

  const Round& round_;
  Depth depth_;
  std::map<std::string, std::int64_t> sequences_;
  Spool spool_;
  RowBatch buffer_;
  std::vector<Changes> tables_;
  std::map<std::string, std::uint64_t> audit_finds_;
  /// For the reset guard: the rows delivered, and those that this pass deletes or overwrites.
  std::uint64_t rows_copied_ = 0;
  std::uint64_t rows_lost_ = 0;
};

}  // namespace rowtide::sqlite

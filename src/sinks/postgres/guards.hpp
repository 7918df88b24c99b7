// What must not be overwritten without the user's word. Each guard throws, or lets the transaction go on.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sinks/postgres/stage.hpp"

namespace rowtide::postgres {

/// Whether the table has rows, or a writer, that this pipeline may only replace with `--adopt`.
/// Must be asked before the table is altered.
bool belongs_to_others(Session& session, const Table& table);

/// What a transaction would overwrite, summed over its tables.
struct Stakes {
  /// What it does to each table that belongs to others.
  std::vector<std::string> adoptions;
  /// Rows that came from a source which has been replaced, and those of them that would go or change.
  std::uint64_t copied = 0;
  std::uint64_t lost = 0;
};

/// `stages` are closed, and their tables belong to others.
void weigh_adoption(Session& session, std::span<Stage* const> stages, Stakes& stakes);
void guard_others_rows(const Session& session, const Stakes& stakes);

/// For the guard against a replaced source that would take most of the copy with it.
void weigh_replacement(std::span<Stage* const> stages, Stakes& stakes);

/// Against a source that gives out an archive's keys again. Notes in `claim` what `--accept-reset` has given up.
void guard_archive(Session& session, Stage& stage, Claim& claim);

}  // namespace rowtide::postgres

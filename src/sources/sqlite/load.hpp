#pragma once

#include <cstdint>

#include "sources/sqlite/round.hpp"

namespace rowtide::sqlite {

enum class LoadStart : std::uint8_t { afresh, resume };

/// Copies a table in pieces that land one by one, each read in a transaction of its own. Only a pass can then make
/// the copy a state that the source was in. Returns false if the sink turns out to need an image instead.
bool load_table(const Round& round, TrackedTable& table, LoadStart start);

/// Whether an earlier load of the table can go on where it stopped.
bool can_resume_load(const Round& round, TrackedTable& table);

}  // namespace rowtide::sqlite

#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "sources/sqlite/source_file.hpp"
#include "sources/sqlite/tracked_table.hpp"

namespace rowtide::sqlite {

/// Fits the table's types and key to its rows from `first` on, without copying any.
void survey(SourceFile& file, TrackedTable& table, std::string first = "",
            std::uint64_t most_rows = std::numeric_limits<std::uint64_t>::max());

}  // namespace rowtide::sqlite

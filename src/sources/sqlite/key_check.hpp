#pragma once

#include "sources/sqlite/ledger.hpp"
#include "sources/sqlite/source_file.hpp"
#include "sources/sqlite/tracked_table.hpp"

namespace rowtide::sqlite {

/// Whether two rows in the ledger have one key once it is converted, like two spellings of an instant, or 1 and '1'.
bool keys_collide(Ledger& ledger, TrackedTable& table, SourceFile& file);

/// Whether the key has a type in which many spellings are one value.
bool key_has_spellings(const Relation& relation);

}  // namespace rowtide::sqlite

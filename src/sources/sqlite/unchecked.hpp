// Ranges of a table whose pages have changed, and whose rows are still to be compared: by the audit, or because they
// were last read after the pages were. They are kept in the ledger.
#pragma once

#include "sources/sqlite/ledger.hpp"
#include "sources/sqlite/tracked_table.hpp"

namespace rowtide::sqlite {

void put_off(Ledger& ledger, TrackedTable& table, const Ranges& ranges);
/// All that was put off, which is then forgotten.
Ranges take_up(Ledger& ledger, TrackedTable& table);

}  // namespace rowtide::sqlite

// What the fuzzers of SQLite's formats do with one input. The tests replay their corpora through the same.
#pragma once

#include <cstddef>
#include <string_view>

#include "rowtide/error.hpp"
#include "sources/sqlite/pages/btree_page.hpp"
#include "sources/sqlite/snapshot/wal_format.hpp"

namespace rowtide::fuzz {

/// Reads the input as a b-tree page, and returns how many values it could take from the records.
inline std::size_t read_btree_page(std::string_view bytes) {
  std::size_t values = 0;
  try {
    static_cast<void>(sqlite::OverflowPage(bytes));
    const sqlite::BtreePage page(bytes);
    for (std::size_t index = 0; index < page.size(); ++index) {
      const sqlite::Cell cell = page.cell(index);
      if (!cell.local.empty()) values += sqlite::leading_values(cell.local, 1 + (index % 2)).size();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::malformed) throw;
  }
  return values;
}

/// Reads the input as a WAL, and as an index's header followed by a frame's. Returns whether both make sense.
inline bool read_wal_headers(std::string_view bytes) {
  if (const auto wal = sqlite::WalHeader::parse(bytes))
    static_cast<void>(wal->compute_checksum(wal->checksum, bytes.substr(sqlite::WalHeader::size)));
  const auto index = sqlite::WalIndex::parse(bytes);
  const std::string_view frame = bytes.substr(std::min(bytes.size(), sqlite::WalIndex::size));
  return sqlite::FrameHeader::parse(frame, index ? index->salts : 0) && index;
}

}  // namespace rowtide::fuzz

// A read-only SQLite VFS that presents a Snapshot as a plain database file, with no WAL, journal or lock.
#pragma once

#include <sqlite3.h>

#include <exception>
#include <optional>

#include "sources/sqlite/snapshot/snapshot.hpp"

namespace rowtide::sqlite {

/// What a connection reads. The snapshot may be replaced between its transactions.
struct SnapshotSlot {
  std::optional<Snapshot> snapshot;
  /// The exception of a failed read, for which SQLite gets SQLITE_IOERR_READ.
  std::exception_ptr error;
};

/// Registers the VFS, and returns the URI of a database that is empty until attach_snapshot_slot().
const char* get_snapshot_uri();
/// `slot` must outlive `connection`.
void attach_snapshot_slot(sqlite3* connection, SnapshotSlot& slot);

}  // namespace rowtide::sqlite

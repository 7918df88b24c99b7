#include "sources/sqlite/source_file.hpp"

#include <fmt/core.h>

#include <utility>

#include "observe/log.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::sqlite {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// Well inside a writer's busy timeout of one second, even on a loaded machine.
constexpr auto max_blocking_time = 100ms;
/// How long reads may conflict before one takes a lock. Under a rollback journal, every commit is a conflict.
constexpr auto wal_optimistic_timeout = 5s;
constexpr auto rollback_optimistic_timeout = 1s;
/// An application that keeps a WAL database open does not notice a lock, so fewer attempts are worth their time.
constexpr unsigned max_persistent_conflicts = 2;
/// Where a lock was needed, the next read takes it at once if it starts within this time.
constexpr auto lock_reuse_interval = 1s;

int compare_bytes(void* /*unused*/, int left_size, const void* left, int right_size, const void* right) {
  return std::string_view(static_cast<const char*>(left), static_cast<std::size_t>(left_size))
      .compare({static_cast<const char*>(right), static_cast<std::size_t>(right_size)});
}

/// Also stands in for the application's own collations, without which SQLite will not open some tables.
void supply_collation(void* /*unused*/, sqlite3* handle, int /*encoding*/, const char* name) {
  sqlite3_create_collation(handle, name, SQLITE_UTF8, nullptr, compare_bytes);
}

}  // namespace

void SourceFile::read(const std::function<void()>& work) {
  first_conflict_.reset();
  for (conflict_count_ = 0;; ++conflict_count_) {
    try {
      throw_if_stopped();
      mode_ = choose_mode();
      slot_.error = nullptr;
      take_snapshot();
      if (!is_connection_valid_) open_connection();
      begin_transaction();
      schema_version_ = database_->integer("PRAGMA schema_version");
      work();
      if (slot_.snapshot) end_read();
      last_read_ = Clock::now();
      return;
    } catch (const SnapshotConflict&) {
      abort_read();
      first_conflict_ = first_conflict_.value_or(Clock::now());
    } catch (...) {
      abort_read();
      throw;
    }
  }
}

void SourceFile::record_progress() {
  first_conflict_.reset();
  conflict_count_ = 0;
  last_read_ = Clock::now();
  mode_ = choose_mode();
}

ReadMode SourceFile::choose_mode() {
  const auto now = Clock::now();
  const bool is_persistent = tracker_.has_persistent_connection();
  if (is_locked() && now - last_read_ < lock_reuse_interval && (is_persistent || !is_wal_mode_))
    return ReadMode::locked;
  if (now - first_conflict_.value_or(now) < (is_wal_mode_ ? wal_optimistic_timeout : rollback_optimistic_timeout) &&
      (!is_persistent || conflict_count_ < max_persistent_conflicts)) {
    return ReadMode::optimistic;
  }
  log::debug("{}: taking a read lock after {}", tracker_.get_path().string(), log::count(conflict_count_, "conflict"));
  return ReadMode::locked;
}

bool SourceFile::is_utf8() const {
  Statement encoding(*database_, "PRAGMA encoding");
  return encoding.step() && encoding.text(0) == "UTF-8";
}

void SourceFile::end_read() {
  if (slot_.error) std::rethrow_exception(slot_.error);
  database_->execute("COMMIT");
  slot_.snapshot.reset();
}

void SourceFile::begin_read() {
  throw_if_stopped();
  const std::string identity = file_identity_;
  take_snapshot();
  if (file_identity_ != identity) throw SnapshotConflict(tracker_.get_path());
  begin_transaction();
  if (database_->integer("PRAGMA schema_version") != schema_version_) throw SnapshotConflict(tracker_.get_path());
}

void SourceFile::run_between_reads(const std::function<void()>& work) {
  end_read();
  work();
  begin_read();
}

void SourceFile::yield() {
  throw_if_stopped();
  if (must_yield()) run_between_reads([] {});
}

void SourceFile::abort_read() {
  is_connection_valid_ = false;
  slot_.snapshot.reset();
}

void SourceFile::take_snapshot() {
  Snapshot& snapshot = slot_.snapshot.emplace(tracker_, mode_);
  is_connection_valid_ = is_connection_valid_ && snapshot.get_layout().is_continuous;
  file_identity_ = snapshot.get_layout().status.identity;
  if (const bool is_wal_mode = sqlite::is_wal_mode(snapshot.read_page(1));
      std::exchange(is_wal_mode_, is_wal_mode) != is_wal_mode) {
    // A switch out of WAL mode fails under any lock, whatever the busy timeout. So the timeout starts again.
    first_conflict_.reset();
    if (std::exchange(mode_, ReadMode::optimistic) == ReadMode::locked) throw SnapshotConflict(tracker_.get_path());
  }
  version_ = snapshot.get_layout().version;
  yield_deadline_ = Clock::now() + max_blocking_time;
}

void SourceFile::open_connection() {
  database_ =
      std::make_unique<Database>(get_snapshot_uri(), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
                                 [this](int code, std::string_view message) { return translate_error(code, message); });
  attach_snapshot_slot(database_->get(), slot_);
  sqlite3_collation_needed(database_->get(), nullptr, supply_collation);
  // SQLite then skips a schema entry in a newer syntax, instead of calling the file corrupt.
  sqlite3_db_config(database_->get(), SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  is_connection_valid_ = true;
}

void SourceFile::begin_transaction() {
  database_->execute("BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1");
  // It skips the entries that it cannot read, too.
  if (slot_.error) std::rethrow_exception(slot_.error);
}

Error SourceFile::translate_error(int code, std::string_view message) {
  if (slot_.error) std::rethrow_exception(slot_.error);
  const auto to_error = [&](ErrorKind kind, std::string_view advice) {
    return Error(kind, fmt::format("cannot read {}: {}. {}", tracker_.get_path().string(), message, advice));
  };
  switch (code & UINT8_MAX) {
    case SQLITE_NOTADB:
      return to_error(ErrorKind::transient,
                      "It is encrypted, or not a SQLite file. Give rowtide a plain SQLite database");
    case SQLITE_CORRUPT:
      return to_error(ErrorKind::transient, "It is corrupt: restore a backup, or try the sqlite3 shell's .recover");
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
    case SQLITE_FULL: return to_error(ErrorKind::transient, "Check the space in the temporary directory");
    default: return to_error(ErrorKind::failed, "Leave out the table concerned, with --tables");
  }
}

fs::path source_path(std::string_view address) {
  for (const std::string_view scheme : {"sqlite://", "sqlite:"}) {
    if (address.starts_with(scheme)) {
      address.remove_prefix(scheme.size());
      break;
    }
  }
  std::error_code unreachable;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(address), unreachable);
  return unreachable ? fs::absolute(address) : canonical;
}

}  // namespace rowtide::sqlite

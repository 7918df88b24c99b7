#include "sources/sqlite/snapshot/commit_tracker.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "change/fail.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::sqlite {
namespace {

using namespace std::chrono_literals;

/// No event reports the update of the index that publishes a commit. So each event starts a series of polls, at
/// intervals that grow between these two.
constexpr auto min_poll_interval = 100us;
constexpr auto max_poll_interval = 100ms;
/// Coalesces the events of a persistent connection's writes.
constexpr auto delay_after_commit = 1ms;

constexpr auto lock_timeout = 5s;
/// SQLite's own backoff would starve a reader beside a writer that commits without a pause.
constexpr auto lock_retry_interval = 100us;
/// An application that connects for each request deletes the WAL file itself in this time.
constexpr auto cleanup_delay = 100ms;
constexpr std::size_t max_hot_pages = 256;

/// A WAL file may exist for only 100 microseconds. From Linux 6.12 on, a thread with a short time slice runs as soon as
/// it wakes. That needs no privilege, and does not raise its share of the CPU.
void request_short_time_slice() {
  // The start of the kernel's sched_attr, whose header conflicts with glibc's <sched.h>.
  struct {
    std::uint32_t size = sizeof(*this);
    std::uint32_t policy = static_cast<std::uint32_t>(::sched_getscheduler(0));
    std::uint64_t flags = 0;
    std::int32_t nice = ::getpriority(PRIO_PROCESS, 0);
    std::uint32_t priority = 0;
    std::uint64_t runtime_ns = 100'000;
    std::array<std::uint64_t, 2> deadline_and_period{};
  } attributes;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/// Releases `guard` between attempts.
void retry_while_locked(const std::filesystem::path& path, std::unique_lock<std::mutex>& guard, const auto& attempt) {
  for (const auto deadline = CommitTracker::Clock::now() + lock_timeout; !attempt();) {
    if (CommitTracker::Clock::now() > deadline) {
      fail(ErrorKind::transient,
           "cannot read {}: another program keeps it locked. Let that one finish, or turn off its "
           "locking_mode=EXCLUSIVE",
           path.string());
    }
    guard.unlock();
    std::this_thread::sleep_for(lock_retry_interval);
    guard.lock();
    throw_if_stopped();
  }
}

}  // namespace

CommitTracker::~CommitTracker() {
  thread_ = {};
  try {
    if (cleanup_at_ && log_.get_database() && has_orphaned_wal(path_, *log_.get_database()))
      std::this_thread::sleep_until(*cleanup_at_);
    clean_up_after_lock();
  } catch (const std::exception&) {
    // The database was removed.
    cleanup_at_.reset();
  }
}

void CommitTracker::start_polling() {
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

std::uint64_t CommitTracker::poll_version() {
  std::unique_lock guard(mutex_);
  poll_for_reader(guard);
  return log_.get_version();
}

bool CommitTracker::wait_for_commit(std::uint64_t version, Clock::duration timeout) {
  std::unique_lock guard(mutex_);
  clean_up_after_lock();
  return version_changed_.wait_for(guard, timeout, [&] { return log_.get_version() != version; });
}

bool CommitTracker::has_persistent_connection() {
  const std::scoped_lock guard(mutex_);
  return log_.has_persistent_connection();
}

WrittenPages CommitTracker::take_written_pages() {
  return std::exchange(written_pages_, std::unordered_set<PageNumber>{});
}

SnapshotLayout CommitTracker::begin_snapshot(ReadMode mode) try {
  std::unique_lock guard(mutex_);
  if (mode == ReadMode::locked) acquire_lock(guard);
  poll_for_reader(guard);
  SnapshotLayout layout{log_.get_database(), log_.get_status(), log_.get_frames(), log_.get_version()};
  Writes writes = log_.take_writes();
  guard.unlock();

  layout.is_continuous = writes.pages.has_value();
  if (writes.pages && writes.pages->size() <= max_hot_pages) layout.hot_pages.assign_range(*writes.pages);
  merge_pages(written_pages_, std::move(writes.pages));
  if (layout.wal.count != 0 || !has_hot_journal(path_, *layout.database)) return layout;
  if (mode == ReadMode::optimistic) throw SnapshotConflict(path_);
  fail(ErrorKind::transient,
       "cannot read {}: a write was interrupted. Open it once with the application, to recover it", path_.string());
} catch (...) {
  end_snapshot();
  throw;
}

std::vector<PageNumber> CommitTracker::find_overwritten_pages(PageNumber first_page, PageNumber page_count) {
  if (is_pinned_) return {};
  std::unique_lock guard(mutex_);
  poll_for_reader(guard);
  const Writes& writes = log_.get_writes();
  if (!writes.pages) throw SnapshotConflict(path_);
  if (!writes.has_written_database) return {};
  return std::views::iota(first_page, first_page + page_count) | std::views::filter([&](PageNumber page) {
           return page > writes.min_page_count || writes.pages->contains(page);
         }) |
         std::ranges::to<std::vector>();
}

void CommitTracker::end_snapshot() noexcept {
  const std::scoped_lock guard(mutex_);
  if (lock_) cleanup_at_ = Clock::now() + cleanup_delay;
  lock_.reset();
  is_pinned_ = false;
}

void CommitTracker::run(const std::stop_token& stop) noexcept {
  const std::stop_callback wake(stop, [this] { log_.get_events().wake(); });
  request_short_time_slice();
  while (!stop.stop_requested()) {
    std::unique_lock guard(mutex_);
    const std::uint64_t version = log_.get_version();
    bool has_failed = false;
    try {
      if (lock_) lock_->try_lock_index(false);
      log_.poll();
    } catch (const Error&) {
      // The reader gets the same error, and reports it.
      log_.mark_pages_unknown();
      has_failed = true;
    }
    const bool has_commit = log_.get_version() != version;
    const Clock::duration idle_time = Clock::now() - log_.get_last_activity();
    // A short-lived WAL file has to be opened before it is deleted, so nothing may delay the next poll.
    const bool coalesces_events = log_.has_persistent_connection();
    guard.unlock();
    if (has_commit) version_changed_.notify_all();
    // The events are still queued, so the wait would return at once.
    if (has_failed) std::this_thread::sleep_for(max_poll_interval);
    if (coalesces_events) std::this_thread::sleep_for(has_commit ? delay_after_commit : min_poll_interval);
    log_.get_events().wait(std::clamp<Clock::duration>(idle_time / 4, min_poll_interval, max_poll_interval));
  }
}

void CommitTracker::poll_for_reader(std::unique_lock<std::mutex>& guard) {
  const Clock::time_point last_activity = log_.get_last_activity();
  retry_while_locked(path_, guard, [this] {
    if (lock_) lock_->try_lock_index(false);
    return log_.poll_with_running_writes();
  });
  // The thread has not seen these events, and would otherwise stay at a long interval.
  if (log_.get_last_activity() != last_activity) log_.get_events().wake();
}

void CommitTracker::acquire_lock(std::unique_lock<std::mutex>& guard) {
  ReadLock lock(path_);
  retry_while_locked(path_, guard, [&] { return lock.try_lock_database(); });
  retry_while_locked(path_, guard, [&] {
    log_.poll();
    return lock.try_lock_index(log_.has_persistent_connection()) && (lock.is_index_locked() || !log_.may_miss_write());
  });
  is_pinned_ = lock.is_index_locked();
  lock_ = std::move(lock);
}

void CommitTracker::clean_up_after_lock() {
  if (!cleanup_at_ || Clock::now() < *cleanup_at_) return;
  cleanup_at_.reset();
  if (log_.get_database() && has_orphaned_wal(path_, *log_.get_database())) remove_orphaned_wal(path_);
}

}  // namespace rowtide::sqlite

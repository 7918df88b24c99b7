#include "sources/jetstream/lane.hpp"

#include <utility>

#include "observe/log.hpp"

namespace rowtide::jetstream {
namespace {

/// Each other lane, here or in another worker, may alter a shared table once more.
constexpr int most_attempts = 5;

std::string_view profile_in(std::string_view first_block) { return ByteReader(first_block.substr(1)).take_sized(); }

}  // namespace

Lane::Lane(Worker& worker, std::string identity, std::string profile)
    : worker_(worker), identity_(std::move(identity)), profile_(std::move(profile)), backlog_(worker.state_folder) {}

void Lane::resume() {
  const Replayer& replayer = open(profile_);
  backlog_.start_at(replayer.place());
  lacking_ = replayer.lacking();
}

void Lane::close() {
  static_cast<void>(quarantined());
  replayer_.reset();
}

Backlog::Fit Lane::add(const feed::Piece& piece, Backlog::Receipt receipt) {
  may_have_images_ = may_have_images_ || (piece.ends_commit && piece.renews_tables);
  return backlog_.add(piece, receipt);
}

void Lane::apply() {
  for (int attempt = 1;; ++attempt) {
    try {
      return apply_commits();
    } catch (const Error& error) {
      replayer_.reset();
      if (error.kind() != ErrorKind::stale || attempt == most_attempts) throw;
      log::debug("{}: {}; trying again", identity_, error.what());
    }
  }
}

void Lane::apply_commits() {
  std::size_t replayed = 0;
  while (replayed < backlog_.commits().size()) {
    const Backlog::Commit commit = backlog_.commits()[replayed++];
    bool is_first_block = true;
    backlog_.read(commit, [&](std::string_view block) {
      if (std::exchange(is_first_block, false) && replayed == 1) open(profile_in(block));
      // The worker's own position is stored later than its lanes', so a commit may come again.
      if (commit.end > replayer_->place()) replayer_->replay(block);
    });
    if (commit.end > replayer_->place()) {
      const bool is_last = replayed == backlog_.commits().size();
      if (!replayer_->lacking().empty() || (replayer_->gains_by_waiting() && !is_last)) continue;
      // The stream keeps it, and the worker's own commit follows.
      replayer_->commit(commit.end, Durability::later);
    }
    backlog_.drop_first(std::exchange(replayed, 0));
  }
  lacking_ = replayer_->lacking();
  may_have_images_ = false;
  if (replayed != 0) replayer_.reset();
}

void Lane::check(std::chrono::milliseconds lag) {
  if (!replayer_) return;
  try {
    replayer_->check(lag);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::stale) throw;
    replayer_.reset();
  }
  lacking_ = open(profile_).lacking();
}

std::uint64_t Lane::quarantined() { return replayer_ ? quarantined_ = replayer_->quarantined() : quarantined_; }

Replayer& Lane::open(std::string_view profile) {
  if (replayer_ && replayer_->profile() == profile) return *replayer_;
  profile_ = std::string(profile);
  replayer_.reset();
  replayer_ = std::make_unique<Replayer>(worker_, identity_, profile_);
  return *replayer_;
}

}  // namespace rowtide::jetstream

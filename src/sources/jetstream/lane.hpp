#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sources/jetstream/backlog.hpp"
#include "sources/jetstream/replayer.hpp"

namespace rowtide::jetstream {

/// One publisher, as a worker sees it. It has a connection to the target only while it is open.
class Lane {
 public:
  /// `profile` is empty for a publisher that the worker has stored nothing of.
  Lane(Worker& worker, std::string identity, std::string profile);

  [[nodiscard]] const std::string& profile() const { return profile_; }
  [[nodiscard]] const Backlog& backlog() const { return backlog_; }
  [[nodiscard]] bool is_open() const { return replayer_ != nullptr; }
  /// Opens it, and has the backlog start where the target is.
  void resume();
  void close();

  Backlog::Fit add(const feed::Piece& piece, Backlog::Receipt receipt);
  [[nodiscard]] bool can_apply() const { return !backlog_.commits().empty() && (lacking_.empty() || may_have_images_); }
  /// Applies the whole commits, as far as the target then lacks no table.
  void apply();
  /// If it is open: looks for tables that the target has lost.
  void check(std::chrono::milliseconds lag);
  /// The tables whose images it waits for.
  [[nodiscard]] const std::set<std::string>& lacking() const { return lacking_; }
  [[nodiscard]] std::uint64_t quarantined();

 private:
  Replayer& open(std::string_view profile);
  void apply_commits();

  Worker& worker_;
  std::string identity_;
  std::string profile_;
  Backlog backlog_;
  std::unique_ptr<Replayer> replayer_;
  std::set<std::string> lacking_;
  bool may_have_images_ = false;
  /// When it was last open.
  std::uint64_t quarantined_ = 0;
};

}  // namespace rowtide::jetstream

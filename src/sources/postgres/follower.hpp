#pragma once

#include <array>
#include <chrono>
#include <string>

#include "pipeline/exclusions.hpp"
#include "sources/postgres/delivery.hpp"
#include "sources/postgres/publication.hpp"
#include "sources/postgres/tables.hpp"

namespace rowtide::pgsource {

/// What copying and streaming share: the source's catalog, the sink's transaction and the position between them.
class Follower {
 public:
  using Clock = std::chrono::steady_clock;

  Follower(const Plan& run_plan, pg::Connection& source, const std::filesystem::path& state_directory, Sink& sink,
           const Position& stored);

  const Plan& plan;
  pg::Connection& connection;
  SinkTraits traits;
  Publication publication;
  Tables tables;
  Delivery delivery;
  Bookmark bookmark;
  pgoutput::TypeLookup lookup;

  /// Notes a transaction that the stream has shown as committed.
  void saw_commit(Xid id) { recent_commits_.at(commits_++ % recent_commits_.size()) = id; }
  /// As the free function, for a snapshot that shows every transaction streamed so far.
  Horizon begin_snapshot(const std::vector<const SourceTable*>& locked_tables);
  /// Throws if `exclude_columns` has a name that never matched a column.
  void check_exclusions(const SourceTables& source_tables);

  /// Reads the catalog, if it has changed and was last looked at before `moment`. Returns whether it did.
  bool refresh(Clock::time_point moment);
  /// The same, if only a change to types matters.
  bool refresh_types(Clock::time_point moment);
  [[nodiscard]] Clock::time_point next_refresh() const { return next_refresh_; }
  /// The tables are as an older snapshot showed them.
  void doubt_catalog();
  /// Makes the tables due that the sink has lost.
  void ask_sink();

  void announce(const FollowedTable& followed, const RelationPtr& relation);
  /// Sends the current schema of those tables that need no resync to a sink that keeps tables.
  void announce_tables(const std::set<Oid>& ids);
  /// Whether a commit now would leave the sink in a state that the source was in.
  [[nodiscard]] bool may_commit() const;
  void commit(Durability durability);
  /// The position, with the tables if they have changed.
  Position position();

 private:
  ExclusionHistory exclusions_;
  std::array<Xid, 1024> recent_commits_{};
  std::size_t commits_ = 0;
  std::string catalog_version_;
  std::string types_version_;
  Clock::time_point catalog_read_at_;
  Clock::time_point types_read_at_;
  Clock::time_point next_refresh_;
};

}  // namespace rowtide::pgsource

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "sources/postgres/row_mapper.hpp"

namespace rowtide::pgsource {

/// Where the changes of one relation of the stream go.
struct Route {
  RelationPtr input;
  /// Null if the table is not followed.
  FollowedTable* table = nullptr;
  /// Made for the first change that is delivered.
  std::optional<RowMapper> mapper;
  bool announced = false;
};

/// The tables that are followed, kept in step with the source's catalog.
class Tables {
 public:
  Tables(const Plan& plan, SinkTraits sink, const std::string& memo, EmptinessCheck is_empty);

  FollowedTables& all() { return tables_; }
  /// Takes in the whole catalog, which was read before the log reached `now`.
  void update(SourceTables present, Lsn now, bool streaming);
  /// Takes in one table as a snapshot shows it.
  void update(FollowedTable& followed, SourceTable present, bool streaming);
  /// Forgets what only mattered before `position`.
  void advance(Lsn position);
  /// Makes every table due, with nothing known of it but whether the sink has had it.
  void start_over();

  void mark_due(FollowedTable& followed, std::string reason);
  [[nodiscard]] bool any_due() const { return any_due_; }
  /// Until the stream gets here, the sink's tables are not of one moment.
  [[nodiscard]] Lsn barrier() const { return barrier_; }
  /// Must follow any change made through all().
  void touch();

  /// The table's present shape under its rules.
  const std::shared_ptr<const Projection>& projection(const FollowedTable& followed);
  /// Null if the relation is new. A route lasts until the next touch().
  Route* find_route(const RelationPtr& input);
  Route& add_route(const RelationPtr& input);
  /// The followed table that is or contains `member`, or null.
  FollowedTable* find_root(Oid member);
  /// Tables whose new shape the sink has yet to hear of.
  std::set<Oid>& reshaped() { return reshaped_; }
  /// Tables that were renamed since the sink's last commit.
  std::set<Oid>& renamed() { return renamed_; }

  /// All of this as text, unless that is as it was at the last call.
  std::optional<std::string> take_memo();

 private:
  const Plan& plan_;
  SinkTraits sink_;
  EmptinessCheck is_empty_;
  FollowedTables tables_;
  std::map<Oid, std::shared_ptr<const Projection>> projections_;
  std::unordered_map<Oid, Oid> roots_;
  std::unordered_map<Oid, Route> routes_;
  std::set<Oid> reshaped_;
  std::set<Oid> renamed_;
  bool any_due_ = false;
  bool changed_ = false;
  Lsn barrier_{};
  /// When advance() next has something to do; zero for never.
  Lsn next_expiry_{};
};

}  // namespace rowtide::pgsource

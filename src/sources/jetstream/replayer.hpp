#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "change/change_bytes.hpp"
#include "feed/piece.hpp"
#include "observe/metrics.hpp"
#include "pipeline/enricher.hpp"
#include "sources/jetstream/share.hpp"
#include "sources/jetstream/worker.hpp"

namespace rowtide::jetstream {

/// The shapes of a publisher's tables, from the memo that its Replayer has stored.
std::vector<std::string> stored_shapes(const std::string& memo);

/// Tells a sink of its own what one publisher's sink was told. To the target, that is a pipeline like any other.
/// What is not committed when it is destroyed is undone.
class Replayer {
 public:
  Replayer(Worker& worker, const std::string& identity, std::string_view profile);

  [[nodiscard]] const std::string& profile() const { return profile_; }
  /// The end of the last commit that the target has.
  [[nodiscard]] feed::Place place() const { return place_; }
  /// The tables that the target needs an image of. Their changes are passed over, so nothing may be committed.
  [[nodiscard]] const std::set<std::string>& lacking() const { return lacking_; }
  /// Whether all that is uncommitted is of a log, which the sink applies faster the more it has.
  [[nodiscard]] bool gains_by_waiting() const { return only_log_; }

  void replay(std::string_view block);
  void commit(feed::Place place, Durability durability);
  /// Between transactions. Throws if the target is no longer as it was left.
  void check(std::chrono::milliseconds lag);
  [[nodiscard]] std::uint64_t quarantined() { return sink_.quarantined(); }

 private:
  /// A table of the commit in hand. It has no share if its changes are passed over.
  struct Route {
    Share* share = nullptr;
    Coverage coverage = Coverage::changes;
  };

  Share& learn(std::string_view shape);
  void define(ByteReader& reader);
  void look_for_lack(const Share& share);
  void flush();

  Worker& worker_;
  std::string profile_;
  Plan plan_;
  Metrics metrics_;
  Enricher sink_;
  feed::Place place_;

  std::map<std::string, Share> shares_;
  std::map<std::string_view, Share*> by_shape_;
  bool shapes_changed_ = false;
  std::set<std::string> lacking_;

  /// Of the sink's open transaction.
  bool is_open_ = false;
  bool only_log_ = true;
  bool only_images_ = true;
  std::set<std::string> imaged_;
  std::vector<Route> routes_;
  ChangeReader changes_;
  RowBatch batch_;
};

}  // namespace rowtide::jetstream

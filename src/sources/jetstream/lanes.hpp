#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "sources/jetstream/lane.hpp"

namespace rowtide::jetstream {

/// By publisher, its profile: what a worker stores as its memo.
using Profiles = std::map<std::string, std::string>;

Profiles profiles_in(const std::string& memo);

/// What the target calls the source of one publisher's rows.
inline std::string lane_identity(const std::string& stream, const std::string& publisher) {
  return stream + '/' + publisher;
}

/// A worker's lanes, of which only the last few to be used are open.
class Lanes {
 public:
  /// Resumes each lane that is `known`.
  Lanes(Worker& worker, std::string stream, const Profiles& known);

  [[nodiscard]] std::map<std::string, Lane>& all() { return lanes_; }
  Lane& of(const std::string& publisher);
  void apply();
  /// Of the oldest message that is not yet applied.
  [[nodiscard]] std::optional<Backlog::Receipt> oldest() const;
  /// Nothing if they are as they were at the last call.
  std::optional<Profiles> take_profiles();

 private:
  void make_room_for(Lane& lane);

  Worker& worker_;
  std::string stream_;
  std::map<std::string, Lane> lanes_;
  /// The latest first.
  std::list<Lane*> open_;
  Profiles profiles_;
  bool profiles_changed_ = false;
};

}  // namespace rowtide::jetstream

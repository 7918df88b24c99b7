#include "sources/jetstream/lanes.hpp"

#include <nlohmann/json.hpp>
#include <utility>

namespace rowtide::jetstream {
namespace {

/// PostgreSQL allows a hundred connections by default.
constexpr std::size_t most_open = 16;

}  // namespace

Profiles profiles_in(const std::string& memo) {
  return memo.empty() ? Profiles{} : nlohmann::json::parse(memo).get<Profiles>();
}

Lanes::Lanes(Worker& worker, std::string stream, const Profiles& known)
    : worker_(worker), stream_(std::move(stream)), profiles_(known) {
  for (const auto& [publisher, profile] : known) {
    Lane& lane = lanes_.try_emplace(publisher, worker, lane_identity(stream_, publisher), profile).first->second;
    make_room_for(lane);
    lane.resume();
  }
}

Lane& Lanes::of(const std::string& publisher) {
  return lanes_.try_emplace(publisher, worker_, lane_identity(stream_, publisher), "").first->second;
}

void Lanes::apply() {
  // Those that are open go first, before others take their place.
  for (const bool only_open : {true, false}) {
    for (auto& [publisher, lane] : lanes_) {
      if (!lane.can_apply() || (only_open && !lane.is_open())) continue;
      make_room_for(lane);
      lane.apply();
      profiles_changed_ = std::exchange(profiles_[publisher], lane.profile()) != lane.profile() || profiles_changed_;
    }
  }
}

std::optional<Backlog::Receipt> Lanes::oldest() const {
  std::optional<Backlog::Receipt> oldest;
  for (const auto& [publisher, lane] : lanes_) {
    const std::optional<Backlog::Receipt> own = lane.backlog().oldest();
    if (own && (!oldest || own->sequence < oldest->sequence)) oldest = own;
  }
  return oldest;
}

std::optional<Profiles> Lanes::take_profiles() {
  return std::exchange(profiles_changed_, false) ? std::optional{profiles_} : std::nullopt;
}

void Lanes::make_room_for(Lane& lane) {
  open_.remove(&lane);
  open_.push_front(&lane);
  if (open_.size() <= most_open) return;
  open_.back()->close();
  open_.pop_back();
}

}  // namespace rowtide::jetstream

#include "sources/jetstream/replayer.hpp"

#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "change/fail.hpp"
#include "pipeline/exclusions.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::jetstream {
namespace {

Position position_at(feed::Place place) { return {fmt::format("{} {}", place.epoch, place.offset)}; }

}  // namespace

std::vector<std::string> stored_shapes(const std::string& memo) {
  return memo.empty() ? std::vector<std::string>{} : nlohmann::json::parse(memo).get<std::vector<std::string>>();
}

Replayer::Replayer(Worker& worker, const std::string& identity, std::string_view profile)
    : worker_(worker),
      profile_(profile),
      plan_(plan_for(worker.plan, feed::Profile::decode(profile))),
      metrics_(&worker.metrics),
      sink_(plan_, worker.make_sink(plan_, metrics_)) {
  const Position stored = sink_.open(identity, worker.state_folder);
  std::istringstream(stored.text) >> place_.epoch >> place_.offset;
  for (const std::string& shape : stored_shapes(stored.memo.value_or(""))) look_for_lack(learn(shape));
  shapes_changed_ = false;
}

void Replayer::replay(std::string_view block) {
  throw_if_stopped();
  if (!std::exchange(is_open_, true)) sink_.begin();
  for (ByteReader reader(block); !reader.done();) {
    const auto frame = static_cast<feed::Frame>(reader.take_int<std::uint8_t>());
    if (frame != feed::Frame::change) flush();
    switch (frame) {
      case feed::Frame::change: {
        const Route& route = routes_.at(reader.take_int<std::uint32_t>());
        const RowChange change = changes_.take(reader);
        if (route.share != nullptr) route.share->map(change, route.coverage, batch_);
        break;
      }
      case feed::Frame::profile:
        reader.take_sized();
        routes_.clear();
        [[fallthrough]];
      case feed::Frame::boundary: sink_.enter({}); break;
      case feed::Frame::table: define(reader); break;
      case feed::Frame::gone:
        if (const auto gone = shares_.extract(std::string(reader.take_sized()))) {
          by_shape_.erase(gone.mapped().shape());
          lacking_.erase(gone.key());
          shapes_changed_ = true;
        }
        break;
      default: fail(ErrorKind::failed, "the stream was written by a newer rowtide. Upgrade this one");
    }
  }
  flush();
}

void Replayer::define(ByteReader& reader) {
  Share& share = learn(reader.take_sized());
  TableHeader header = feed::take_header(reader);
  header.relation = share.relation();
  Route& route = routes_.emplace_back(Route{.coverage = header.coverage});
  if (!header.relation) return;
  if (header.coverage == Coverage::image) {
    // Images can be applied twice, so they may be committed ahead of their place.
    if (only_images_ && imaged_.size() >= most_new_tables) {
      sink_.commit(position_at(place_), Durability::later);
      imaged_.clear();
      sink_.begin();
    }
    lacking_.erase(share.name());
    imaged_.insert(share.name());
  } else if (!imaged_.contains(share.name())) {
    look_for_lack(share);
  }
  if (lacking_.contains(share.name())) return;
  only_log_ = only_log_ && header.coverage == Coverage::log;
  only_images_ = only_images_ && header.coverage == Coverage::image;
  route.share = &share;
  sink_.define(header);
}

void Replayer::commit(feed::Place place, Durability durability) {
  Position position = position_at(place);
  if (std::exchange(shapes_changed_, false)) {
    std::vector<std::string_view> shapes;
    for (const auto& [name, share] : shares_) shapes.push_back(share.shape());
    position.memo = nlohmann::json(shapes).dump();
  }
  sink_.commit(position, durability);
  place_ = place;
  is_open_ = false;
  only_log_ = only_images_ = true;
  imaged_.clear();
}

void Replayer::check(std::chrono::milliseconds lag) {
  sink_.check(lag);
  for (const auto& [name, share] : shares_) look_for_lack(share);
}

Share& Replayer::learn(std::string_view shape) {
  if (const auto known = by_shape_.find(shape); known != by_shape_.end()) return *known->second;
  Share share(worker_.plan, plan_, shape);
  if (const auto earlier = shares_.find(share.name()); earlier != shares_.end()) {
    check_renamed_exclusions(worker_.plan, feed::Shape::decode(earlier->second.shape()).relation,
                             feed::Shape::decode(shape).relation);
    by_shape_.erase(earlier->second.shape());
  }
  Share& kept = shares_.insert_or_assign(std::string(share.name()), std::move(share)).first->second;
  std::erase_if(worker_.unseen_tables,
                [&](const std::string& name) { return ('.' + kept.name()).ends_with('.' + name); });
  shapes_changed_ = true;
  return *(by_shape_[kept.shape()] = &kept);
}

void Replayer::look_for_lack(const Share& share) {
  if (plan_.copy_rows && share.relation() && sink_.need(share.relation()) != Need::changes)
    lacking_.insert(share.name());
}

void Replayer::flush() {
  if (!batch_.empty()) sink_.write(batch_);
  batch_.clear();
}

}  // namespace rowtide::jetstream

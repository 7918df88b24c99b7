#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "config/plan.hpp"
#include "events/outlet.hpp"
#include "feed/piece.hpp"
#include "nats/publisher.hpp"

namespace rowtide::jetstream {

/// What workers have asked a publisher for.
struct Asks {
  nats::Sequence up_to = 0;
  bool new_epoch = false;
  std::set<std::string> tables;
};

/// Publishes each event as a message of its own, and what is enclosed as the pieces of a feed.
class StreamOutlet final : public events::Outlet {
 public:
  explicit StreamOutlet(const Plan& plan) : plan_(plan), stream_(plan.target, plan.target_properties) {}

  /// Must come before open().
  void name_pipeline(const std::string& pipeline);
  /// Whether the stream has more of this feed than the state folder knows of, as when that was restored.
  [[nodiscard]] bool is_behind_stream() const { return newest_seen_ > place_; }
  [[nodiscard]] Asks read_asks(nats::Sequence after) const;

  [[nodiscard]] std::string identity() const override { return nats::identity_of(plan_.target); }
  [[nodiscard]] events::OutletTraits traits() const override { return {.name = stream_.name()}; }
  std::optional<std::string> open(const std::string& mark) override;
  void start_over() override;
  bool was_replaced() override { return false; }
  void send(const events::Record& record) override;
  std::string flush() override;
  void sync() override { publisher_.drain(); }

  /// Throws if the stream or the feed is no longer as this outlet left it.
  void check();

 private:
  /// What is wrong, if anything.
  std::optional<std::string> look_at_stream();
  const std::string& subject_of(const events::Record& record);
  void send_event(const events::Record& record);
  void send_feed(std::string_view enclosure);

  const Plan& plan_;
  nats::Stream stream_;
  nats::Publisher publisher_{stream_};
  nats::StreamState state_;
  std::string name_;
  std::map<std::tuple<std::string, std::string>, std::string, std::less<>> subjects_;

  /// The end of what was sent of the feed, and of what the stream has acknowledged.
  feed::Place place_;
  std::uint64_t acknowledged_ = 0;
  nats::Sequence last_stored_ = 0;
  /// The end of the feed's last message in the stream, when that was last looked at.
  feed::Place newest_seen_;
  /// Of the event in hand.
  std::uint64_t parts_sent_ = 0;
};

}  // namespace rowtide::jetstream

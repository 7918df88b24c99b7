#include "sources/jetstream/stream_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"
#include "feed/subjects.hpp"
#include "nats/reader.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"
#include "sources/jetstream/lanes.hpp"

namespace rowtide::jetstream {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Tables = std::set<std::string>;

constexpr auto survey_interval = 3s;
/// A running publisher looks for asks every three seconds.
constexpr auto answer_patience = 6s;
/// While behind, this much is read before it is applied.
constexpr std::size_t bytes_per_round = 64 * mebibyte;
constexpr std::size_t messages_per_round = 20'000;

class StreamSource final : public Source {
 public:
  StreamSource(const Plan& plan, Metrics& metrics, SinkMaker make_sink)
      : plan_(plan), worker_{plan, metrics, std::move(make_sink)}, stream_(plan.source, plan.source_properties) {
    if (plan.instance.empty()) return;
    for (const std::string_view instance : split(plan.instance, ',')) instances_.insert(feed::token(instance));
  }

  [[nodiscard]] std::string identity() const override { return nats::identity_of(plan_.source); }
  std::vector<RelationPtr> describe() override { refuse_look(); }
  Structure structure() override { refuse_look(); }
  std::function<bool()> watch(const std::string& /*pipeline*/) override { refuse_look(); }

  void start(const std::filesystem::path& state_folder, const Position& position) override {
    worker_.state_folder = state_folder;
    std::istringstream(position.text) >> stored_ >> state_.id;
    read_ = stored_;
    lanes_.emplace(worker_, identity(), profiles_in(position.memo.value_or("")));
    survey();
    reader_.emplace(stream_, subject(), read_);
  }

  void deliver(Sink& sink) override {
    catch_up(sink);
    ask_for_what_is_missing();
    warn_of_empty_share();
    if (plan_.follows) return;
    for (const auto deadline = Clock::now() + answer_patience; !asked_.empty() && Clock::now() < deadline;) {
      if (wait(100ms)) catch_up(sink);
      ask_for_what_is_missing();
    }
    if (!asked_.empty()) {
      fail(ErrorKind::failed, "{} has yet to answer. Run that publisher, then this again", asked_.begin()->first);
    }
    store(sink, Durability::now);
  }

  bool wait(std::chrono::milliseconds limit) override {
    for (const auto deadline = Clock::now() + limit; Clock::now() < deadline; throw_if_stopped()) {
      const std::optional<nats::StoredMessage> message = reader_.value().next(100ms);
      if (message) take(*message);
      if (message || Clock::now() >= next_survey_) return true;
    }
    return false;
  }

  Standing standing() override {
    const auto oldest = lanes_.value().oldest();
    const auto lag = std::max(oldest ? std::chrono::floor<std::chrono::milliseconds>(now() - oldest->time) : 0ms, 0ms);
    for (auto& [publisher, lane] : lanes_.value().all()) lane.check(lag);
    return {.lag = lag};
  }

  std::uint64_t quarantined() override {
    std::uint64_t rows = 0;
    for (auto& [publisher, lane] : lanes_.value().all()) rows += lane.quarantined();
    return rows;
  }

 private:
  [[noreturn]] static void refuse_look() {
    fail(ErrorKind::usage, "a stream has changes, but no tables to look at. Give the publisher's source instead");
  }

  [[nodiscard]] std::string subject() const {
    return feed::feed_subject(state_.prefix, instances_.size() == 1 ? *instances_.begin() + ".*" : ">");
  }

  /// Asks the stream's leader what there is to read, and whether anything unread has gone.
  void survey() {
    const std::string earlier_id = state_.id;
    state_ = stream_.existing_state(plan_.follows ? ErrorKind::transient : ErrorKind::failed);
    const nats::Message last = stream_.last_on(subject());
    goal_ = last ? natsMsg_GetSequence(last.get()) : 0;
    next_survey_ = Clock::now() + survey_interval;

    const bool is_short = state_.last < read_;
    // A new leader may not yet have stored all that the old one has.
    if (is_short && !state_.replaces(earlier_id) && !plan_.recopy) {
      fail(ErrorKind::transient,
           "the stream {} ends before what this worker has read. If it was replaced, use --recopy", stream_.name());
    }
    if (is_short || state_.replaces(earlier_id)) {
      accept_loss("is not the one that this worker has read");
      read_ = stored_ = 0;
      reader_.emplace(stream_, subject(), read_);
    } else if (state_.first > read_ + 1) {
      accept_loss(fmt::format("has dropped the messages {} to {} by its retention", read_ + 1, state_.first - 1));
      read_ = state_.first - 1;
    } else {
      return;
    }
    for (const auto& [publisher, lane] : lanes_.value().all()) cut_off_.insert(publisher);
  }

  void accept_loss(const std::string& what) const {
    if (!plan_.recopy) {
      fail(ErrorKind::failed,
           "the stream {} {}, so changes that this worker needs are missing. Run it with --recopy to have the "
           "publishers send every table again",
           stream_.name(), what);
    }
    log::once(log::Level::info, fmt::format("the stream {} {}", stream_.name(), what));
  }

  void take(const nats::StoredMessage& stored) {
    read_ = stored.sequence;
    pending_ = stored.pending;
    const std::string publisher =
        natsMsg_GetSubject(stored.message.get()) + feed::feed_subject(state_.prefix, "").size();
    if (!instances_.empty() && !instances_.contains(publisher.substr(0, publisher.find('.')))) return;
    const feed::Piece piece = feed::Piece::decode(nats::body_of(stored.message));
    ++messages_in_round_;
    bytes_in_round_ += piece.bytes.size();
    const Backlog::Fit fit = lanes_.value().of(publisher).add(piece, {stored.sequence, stored.stored_at});
    if (fit == Backlog::Fit::fits) {
      cut_off_.erase(publisher);
    } else if ((fit == Backlog::Fit::after_gap || state_.has_holes) && !cut_off_.contains(publisher)) {
      accept_loss(fmt::format("has dropped messages of the publisher {}", publisher));
      cut_off_.insert(publisher);
    }
  }

  void catch_up(Sink& sink) {
    const nats::Sequence goal = goal_;
    do {
      if (Clock::now() >= next_survey_) survey();
      nats::Reader& reader = reader_.value();
      while (messages_in_round_ < messages_per_round && bytes_in_round_ < bytes_per_round) {
        throw_if_stopped();
        if (read_ >= goal_ && pending_ == 0) break;
        const std::optional<nats::StoredMessage> message = read_ < goal_ ? reader.await_next() : reader.next(100ms);
        if (!message) break;
        take(*message);
      }
      messages_in_round_ = bytes_in_round_ = 0;
      lanes_.value().apply();
      // Up to there, the stream has nothing else on the worker's subjects.
      if (read_ >= goal_) read_ = std::max(read_, state_.last);
      store(sink, Durability::later);
    } while (read_ < std::min(goal, goal_));
  }

  /// The position is before every message that is not yet applied.
  void store(Sink& sink, Durability durability) {
    const auto oldest = lanes_.value().oldest();
    const nats::Sequence applied = oldest ? oldest->sequence - 1 : read_;
    const nats::Sequence place = cut_off_.empty() ? applied : stored_;
    const std::optional<Profiles> profiles = lanes_.value().take_profiles();
    if (place == stored_ && !profiles && durability == Durability::later) return;
    Position position{fmt::format("{} {}", place, state_.id)};
    if (profiles) position.memo = nlohmann::json(*profiles).dump();
    sink.begin();
    sink.commit(position, durability);
    stored_ = place;
  }

  void ask_for_what_is_missing() {
    // An image may be on its way already.
    if (pending_ != 0 && plan_.follows) return;
    for (const auto& [publisher, lane] : lanes_.value().all()) {
      const bool is_cut_off = cut_off_.contains(publisher);
      const Tables tables = is_cut_off ? Tables{} : lane.lacking();
      if (!is_cut_off && tables.empty()) {
        asked_.erase(publisher);
      } else if (const auto earlier = asked_.find(publisher); earlier == asked_.end() || earlier->second != tables) {
        stream_.publish(feed::asks_subject(state_.prefix, publisher), nlohmann::json(tables).dump());
        log::warning("the target needs all of {}; the changes of the publisher {} wait until it has sent that again",
                     is_cut_off ? "every table" : fmt::to_string(fmt::join(tables, ", ")), publisher);
        asked_[publisher] = tables;
      }
    }
  }

  void warn_of_empty_share() {
    for (const std::string& table : worker_.unseen_tables)
      log::once(log::Level::warning, fmt::format("no publisher has sent a table {} yet. Check its spelling", table));
    if (lanes_.value().all().empty()) {
      log::once(log::Level::warning, fmt::format("the stream {} has no changes{} yet", stream_.name(),
                                                 instances_.empty() ? "" : " of " + plan_.instance));
    }
  }

  const Plan& plan_;
  Worker worker_;
  nats::Stream stream_;
  /// As tokens. Empty means all.
  std::set<std::string> instances_;
  std::optional<Lanes> lanes_;
  std::optional<nats::Reader> reader_;

  /// As of the last survey, with the last message on the worker's subjects.
  nats::StreamState state_;
  nats::Sequence goal_ = 0;
  Clock::time_point next_survey_;

  nats::Sequence read_ = 0;
  nats::Sequence stored_ = 0;
  std::uint64_t pending_ = 0;
  std::size_t messages_in_round_ = 0;
  std::size_t bytes_in_round_ = 0;
  /// Publishers whose feed may have a gap, until a piece fits again.
  std::set<std::string> cut_off_;
  std::map<std::string, Tables> asked_;
};

}  // namespace

std::unique_ptr<Source> make_source(const Plan& plan, Metrics& metrics, SinkMaker make_sink) {
  return std::make_unique<StreamSource>(plan, metrics, std::move(make_sink));
}

}  // namespace rowtide::jetstream

#include "sinks/jetstream/stream_outlet.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/time_text.hpp"
#include "feed/subjects.hpp"
#include "nats/reader.hpp"
#include "sinks/jetstream/feed_writer.hpp"

namespace rowtide::jetstream {
namespace {

using namespace std::chrono_literals;

/// Larger pieces are no faster, and a feed's last one is fetched at every check.
constexpr std::size_t longest_piece = 128 * kibibyte;
/// Of the protocol, and of the headers that number a part.
constexpr std::size_t header_allowance = 100;
/// A new leader may not yet have stored all that the old one acknowledged.
constexpr int looks_at_short_stream = 10;

}  // namespace

void StreamOutlet::name_pipeline(const std::string& pipeline) {
  name_ = feed::publisher_name(plan_.instance, pipeline);
}

std::optional<std::string> StreamOutlet::open(const std::string& mark) {
  if (!mark.empty()) {
    ByteReader reader(mark);
    for (auto* number : {&place_.epoch, &place_.offset, &last_stored_}) *number = reader.take_int<std::uint64_t>();
    acknowledged_ = place_.offset;
    state_.id = reader.take_sized();
  }
  if (!stream_.state()) stream_.create(plan_.replicas);
  std::optional<std::string> mismatch = look_at_stream();
  if (!mismatch && mark.empty()) start_over();
  return mismatch;
}

std::optional<std::string> StreamOutlet::look_at_stream() {
  const std::string earlier_id = state_.id;
  for (int look = 1;; ++look, pause_for(200ms)) {
    state_ = stream_.existing_state(ErrorKind::transient);
    if (state_.last >= last_stored_ || look == looks_at_short_stream) break;
  }
  if (state_.most_bytes < 4 * header_allowance)
    fail(ErrorKind::failed, "the stream {} takes messages of {} bytes only. Raise that", stream_.name(),
         state_.most_bytes);
  const nats::Message last = stream_.last_on(feed::feed_subject(state_.prefix, name_));
  newest_seen_ = last ? feed::Piece::decode(nats::body_of(last)).end() : feed::Place{};

  if (state_.replaces(earlier_id) || state_.last < last_stored_) {
    return fmt::format("the stream {} is not the one that was published to, or has lost messages. Check the address",
                       stream_.name());
  }
  if (newest_seen_.epoch > place_.epoch) {
    return fmt::format(
        "the stream {} has changes of a source of this name that this pipeline has no record of sending. If they come "
        "from another machine, give each an --instance",
        stream_.name());
  }
  // Where retention has taken the last piece, an empty one still tells a new worker that it has missed something.
  if (newest_seen_ < place_ && place_.offset != 0) {
    publisher_.publish(feed::feed_subject(state_.prefix, name_), feed::Piece{place_, acknowledged_}.encode());
  }
  return std::nullopt;
}

void StreamOutlet::check() {
  publisher_.drain();
  if (const auto mismatch = look_at_stream()) fail(ErrorKind::failed, "{}, or run with --recopy", *mismatch);
  if (is_behind_stream()) fail(ErrorKind::stale, "another process has published under this pipeline's name");
}

void StreamOutlet::start_over() {
  const auto time = static_cast<std::uint64_t>(now().time_since_epoch().count());
  place_ = {.epoch = std::max({time, place_.epoch + 1, newest_seen_.epoch + 1})};
  acknowledged_ = last_stored_ = 0;
}

Asks StreamOutlet::read_asks(nats::Sequence after) const {
  const std::string subject = feed::asks_subject(state_.prefix, name_);
  const nats::Message last = stream_.last_on(subject);
  Asks asks{.up_to = after};
  for (nats::Reader reader(stream_, subject, after); last && asks.up_to < natsMsg_GetSequence(last.get());) {
    const nats::StoredMessage ask = reader.await_next();
    asks.up_to = ask.sequence;
    const auto tables = nlohmann::json::parse(nats::body_of(ask.message), nullptr, false);
    asks.new_epoch = asks.new_epoch || tables == nlohmann::json::array();
    for (const nlohmann::json& table : tables) {
      if (table.is_string()) asks.tables.insert(table.get<std::string>());
    }
  }
  return asks;
}

void StreamOutlet::send(const events::Record& record) {
  record.kind == events::Record::Kind::enclosure ? send_feed(record.text) : send_event(record);
}

std::string StreamOutlet::flush() {
  std::string mark;
  for (const std::uint64_t number : {place_.epoch, place_.offset, last_stored_}) put_int(mark, number);
  put_sized(mark, state_.id);
  return mark;
}

const std::string& StreamOutlet::subject_of(const events::Record& record) {
  const auto known = subjects_.find(std::tie(record.schema, record.table));
  if (known != subjects_.end()) return known->second;
  return subjects_[std::tuple<std::string, std::string>(record.schema, record.table)] =
             feed::events_subject(state_.prefix, plan_.instance, record.schema, record.table);
}

void StreamOutlet::send_event(const events::Record& record) {
  std::vector<nats::Header> headers;
  // Debezium's value does not say which columns are the key.
  if (plan_.format == EventFormat::debezium && !record.key.empty()) headers.emplace_back("key", record.key);
  for (const auto& [name, value] : record.headers) headers.emplace_back(events::name_of(name), value);
  std::size_t overhead = header_allowance;
  for (const auto& [name, value] : headers) overhead += std::string_view{name}.size() + value.size() + 4;
  if (overhead >= state_.most_bytes) {
    fail(ErrorKind::failed, "a key of {} is too long for a message of the stream {}. Raise its limit", record.table,
         stream_.name());
  }
  const std::size_t room = state_.most_bytes - overhead;
  const bool ends = record.kind == events::Record::Kind::whole;
  if (ends && parts_sent_ == 0 && record.text.size() <= room)
    return publisher_.publish(subject_of(record), record.text, headers);

  headers.emplace_back("part", "");
  for (std::size_t sent = 0; sent < record.text.size(); sent += room) {
    headers.back().second = std::to_string(++parts_sent_);
    if (ends && sent + room >= record.text.size()) headers.emplace_back("last_part", "true");
    publisher_.publish(subject_of(record), record.text.substr(sent, room), headers);
  }
  if (ends) parts_sent_ = 0;
}

void StreamOutlet::send_feed(std::string_view enclosure) {
  const auto ending = static_cast<Ending>(enclosure.front());
  const std::string subject = feed::feed_subject(state_.prefix, name_);
  const std::size_t room = std::min(longest_piece, state_.most_bytes - feed::Piece::header_bytes);
  for (std::string_view rest = enclosure.substr(1); !rest.empty();) {
    const feed::Piece piece{.start = place_,
                            .acknowledged = acknowledged_,
                            .ends_commit = ending != Ending::none && rest.size() <= room,
                            .renews_tables = ending == Ending::commit_that_renews,
                            .bytes = rest.substr(0, room)};
    publisher_.publish(subject, piece.encode());
    place_ = piece.end();
    rest.remove_prefix(piece.bytes.size());
  }
  if (ending == Ending::none) return;
  publisher_.drain();
  acknowledged_ = place_.offset;
  last_stored_ = publisher_.last_stored();
}

}  // namespace rowtide::jetstream

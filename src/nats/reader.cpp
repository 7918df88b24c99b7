#include "nats/reader.hpp"

#include "change/fail.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::nats {
namespace {

using namespace std::chrono_literals;

constexpr int messages_per_pull = 128;
constexpr auto pull_life = 1s;
/// A pull that is neither served nor ended by then has found no consumer.
constexpr auto pull_patience = pull_life + 1s;
constexpr auto consumer_life = 20s;
constexpr auto known_message_patience = 10s;
constexpr std::string_view read_action = "read from JetStream";

}  // namespace

std::optional<StoredMessage> Reader::next(std::chrono::milliseconds limit) {
  if (expected_ == 0) pull();
  Message message = inbox_.value().next(limit, read_action);
  if (!message) {
    if (Clock::now() - pulled_at_ > pull_patience) attach();
    return std::nullopt;
  }
  if (natsMsg_GetReply(message.get()) == nullptr) {
    // A status: the pull has ended.
    expected_ = 0;
    return std::nullopt;
  }
  // The reply's subject ends with the sequence in the stream, that in the consumer, the time and the number pending.
  const std::vector<std::string_view> tokens = split(natsMsg_GetReply(message.get()), '.');
  constexpr std::size_t short_form = 9;
  const std::size_t first = tokens.size() == short_form ? 5 : 7;
  const auto number = [&](std::size_t index) {
    return parse_number<std::uint64_t>(tokens.at(first + index)).value_or(0);
  };
  if (number(1) != ++received_) {
    attach();
    return std::nullopt;
  }
  --expected_;
  if (number(0) <= last_) return std::nullopt;
  last_ = number(0);
  const Instant stored_at{std::chrono::microseconds{number(2) / 1000}};
  return StoredMessage{std::move(message), last_, stored_at, number(3)};
}

StoredMessage Reader::await_next() {
  for (const auto deadline = Clock::now() + known_message_patience; Clock::now() < deadline; throw_if_stopped()) {
    if (std::optional<StoredMessage> message = next(100ms)) return std::move(*message);
  }
  fail(ErrorKind::transient, "the stream {} does not deliver its messages after {}", stream_.name(), last_);
}

void Reader::attach() {
  log::debug("reading {} after {}", subject_, last_);
  pull_subject_ = fmt::format("$JS.API.CONSUMER.MSG.NEXT.{}.{}", stream_.name(),
                              stream_.add_consumer(subject_, last_ + 1, consumer_life));
  inbox_.emplace(stream_.connection());
  received_ = 0;
  expected_ = 0;
  pulled_at_ = Clock::now();
}

void Reader::pull() {
  if (!inbox_ || Clock::now() - pulled_at_ > consumer_life / 2) attach();
  const std::string request =
      fmt::format(R"({{"batch":{},"expires":{}}})", messages_per_pull, std::chrono::nanoseconds{pull_life}.count());
  const Connection& connection = stream_.connection();
  connection.require(natsConnection_PublishRequestString(connection.get(), pull_subject_.c_str(),
                                                         inbox_.value().subject(), request.c_str()),
                     read_action);
  expected_ = messages_per_pull;
  pulled_at_ = Clock::now();
}

}  // namespace rowtide::nats

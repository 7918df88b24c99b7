#include "nats/publisher.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide::nats {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t window_messages = 8192;
constexpr std::size_t few_messages = 500;
constexpr std::size_t window_bytes = 8 * mebibyte;
/// A leader that fails takes the messages with it that it had not yet passed on, and says nothing.
constexpr auto acknowledgement_patience = 5s;
constexpr std::string_view publish_action = "publish to JetStream";

}  // namespace

void Publisher::publish(const std::string& subject, std::string_view body, std::span<const Header> headers) {
  // Half of the window at once spares a wake-up for each acknowledgement.
  if (sizes_.size() >= window_messages || bytes_ >= window_bytes) await(window_messages / 2, window_bytes / 2);
  sizes_.push_back(body.size());
  bytes_ += body.size();
  const Connection& connection = stream_.connection();
  const auto size = static_cast<int>(body.size());
  if (headers.empty()) {
    return connection.require(
        natsConnection_PublishRequest(connection.get(), subject.c_str(), inbox_.subject(), body.data(), size),
        publish_action);
  }
  natsMsg* created = nullptr;
  connection.require(natsMsg_Create(&created, subject.c_str(), inbox_.subject(), body.data(), size), publish_action);
  const Message message(created);
  for (const auto& [name, value] : headers)
    connection.require(natsMsgHeader_Set(created, name, value.c_str()), publish_action);
  connection.require(natsConnection_PublishMsg(connection.get(), created), publish_action);
}

void Publisher::await(std::size_t messages, std::size_t bytes) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    while (sizes_.size() > messages || bytes_ > bytes) {
      // A thread that waits in libnats is woken for each acknowledgement.
      if (sizes_.size() > few_messages && inbox_.is_empty()) std::this_thread::sleep_for(2ms);
      take_acknowledgement();
    }
  } catch (const Error&) {
    failure_ = std::current_exception();
    throw;
  }
}

void Publisher::take_acknowledgement() {
  const Message reply = inbox_.next(acknowledgement_patience, publish_action);
  if (!reply) stream_.connection().require(NATS_TIMEOUT, publish_action);
  const std::string_view text = body_of(reply);
  constexpr std::string_view label = R"("seq":)";
  const auto place = text.find(label);
  if (place == std::string_view::npos || text.contains(R"("error":)")) {
    const auto answer = nlohmann::json::parse(text, nullptr, false);
    const nlohmann::json::json_pointer reason("/error/description");
    fail(ErrorKind::transient, "the stream {} refuses a message: {}. Check its limits and the servers' storage",
         stream_.name(), answer.is_object() ? answer.value(reason, "no reason is given") : "no reason is given");
  }
  const std::string_view rest = text.substr(place + label.size());
  last_stored_ = std::max(last_stored_, parse_number<Sequence>(rest.substr(0, rest.find_first_of(",}"))).value_or(0));
  bytes_ -= sizes_.front();
  sizes_.pop_front();
}

}  // namespace rowtide::nats

#include "sinks/kafka/producer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "change/fail.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::kafka {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Config = std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)>;

constexpr auto connect_patience = 6s;
/// librdkafka retries by itself. After this long with no acknowledgement the pipeline starts again, and says why.
constexpr auto silence_patience = 15s;
constexpr int poll_milliseconds = 100;
constexpr std::uint64_t records_between_polls = 1024;
constexpr std::size_t longest_key_shown = 200;

/// The delivery guarantees rest on these.
const Properties fixed_properties{
    {"enable.idempotence", "true"}, {"delivery.report.only.error", "false"}, {"transactional.id", ""}};

// With several requests in flight, only the broker's sequence check keeps a batch from overtaking one that failed.
// A broker that has no state for the producer skips that check, as librdkafka's mock cluster always does.
const Properties default_properties{{"client.id", "rowtide"},
                                    {"max.in.flight.requests.per.connection", "1"},
                                    {"partitioner", "murmur2_random"},
                                    {"enable.gapless.guarantee", "true"},
                                    {"socket.nagle.disable", "true"},
                                    {"queue.buffering.max.kbytes", "32768"},
                                    {"reconnect.backoff.max.ms", "2000"},
                                    {"topic.metadata.propagation.max.ms", "10000"}};

/// The same record would be refused again.
bool is_refusal(rd_kafka_resp_err_t code) {
  constexpr std::array refusals{RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
                                RD_KAFKA_RESP_ERR_INVALID_RECORD,
                                RD_KAFKA_RESP_ERR_INVALID_MSG,
                                RD_KAFKA_RESP_ERR_INVALID_MSG_SIZE,
                                RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP,
                                RD_KAFKA_RESP_ERR_INVALID_REQUIRED_ACKS,
                                RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
                                RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT,
                                RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE,
                                RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
                                RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                                RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
                                RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
                                RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC};
  return std::ranges::contains(refusals, code);
}

std::string_view advice_for(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      return "Raise the topic's max.message.bytes and the property message.max.bytes, or exclude the large column";
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC: return "Create the topic";
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED: return "Allow this client to write the topic";
    default: return "Look at the topic's settings and the broker's log";
  }
}

Config configure(const std::string& hosts, const Properties& chosen) {
  Config config(rd_kafka_conf_new(), &rd_kafka_conf_destroy);
  const auto set = [&](const Properties& properties) {
    for (const auto& [name, value] : properties) {
      std::array<char, 512> reason{};
      if (value.empty() || rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) ==
                               RD_KAFKA_CONF_OK)
        continue;
      fail(ErrorKind::usage, "librdkafka does not take the property {}: {}. Correct it under target.properties", name,
           std::string_view{reason.data()}.starts_with("No such") ? "it has none of that name" : reason.data());
    }
  };
  for (const auto& [name, value] : fixed_properties) {
    if (chosen.contains(name) && chosen.at(name) != value)
      fail(ErrorKind::usage, "the property {} would break the delivery guarantees. Remove it", name);
  }
  set({{"bootstrap.servers", hosts}});
  set(default_properties);
  set(fixed_properties);
  set(chosen);
  rd_kafka_conf_set_log_cb(config.get(), [](const rd_kafka_t*, int, const char* facility, const char* text) {
    log::debug("librdkafka: {}: {}", facility, text);
  });
  return config;
}

}  // namespace

Producer::Producer(const BrokerAddress& address, const Properties& properties)
    : names_(address.name), hosts_(fmt::to_string(fmt::join(address.hosts, ","))) {
  Config config = configure(hosts_, properties);
  rd_kafka_conf_set_opaque(config.get(), this);
  rd_kafka_conf_set_dr_msg_cb(config.get(), &on_delivery);
  rd_kafka_conf_set_error_cb(config.get(), &on_error);
  std::array<char, 512> reason{};
  handle_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, config.get(), reason.data(), reason.size()));
  if (!handle_) fail(ErrorKind::usage, "librdkafka cannot start: {}. Correct target.properties", reason.data());
  std::ignore = config.release();

  for (const auto deadline = Clock::now() + connect_patience; cluster_.empty(); throw_if_stopped()) {
    if (char* id = rd_kafka_clusterid(handle_.get(), poll_milliseconds)) {
      cluster_ = id;
      rd_kafka_mem_free(handle_.get(), id);
    }
    rd_kafka_poll(handle_.get(), 0);
    if (login_refused_) fail(ErrorKind::failed, "Kafka refuses the login: {}. Check target.properties", complaint_);
    if (cluster_.empty() && Clock::now() > deadline) {
      fail(ErrorKind::transient, "cannot reach Kafka at {}: {}. Check the address and the security properties", hosts_,
           complaint_.empty() ? "no broker answers" : complaint_);
    }
  }
}

Producer::~Producer() {
  // What is not acknowledged is sent again from the checkpoint. A late copy from here could overtake that.
  rd_kafka_purge(handle_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(handle_.get(), 0);
}

void Producer::produce(const events::Record& record) {
  if (failure_) poll();
  Topic& topic = topic_of(record);
  const bool has_key = !record.key.empty();
  // NOLINTBEGIN(*-const-cast, *-union-access): librdkafka's arguments. It copies the bytes.
  std::array<rd_kafka_vu_t, 6 + events::Record::most_headers> arguments{{
      {RD_KAFKA_VTYPE_RKT, {.rkt = topic.handle.get()}},
      // Without a key, only a single partition keeps the order.
      {RD_KAFKA_VTYPE_PARTITION, {.i32 = has_key ? RD_KAFKA_PARTITION_UA : 0}},
      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
      {RD_KAFKA_VTYPE_OPAQUE, {.ptr = &topic}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {has_key ? const_cast<char*>(record.key.data()) : nullptr, record.key.size()}}},
      {RD_KAFKA_VTYPE_VALUE,
       {.mem = {record.text.empty() ? nullptr : const_cast<char*>(record.text.data()), record.text.size()}}},
  }};
  std::size_t count = 6;
  for (const auto& [name, value] : record.headers) {
    arguments.at(count++) = {RD_KAFKA_VTYPE_HEADER,
                             {.header = {events::name_of(name), value.data(), static_cast<ssize_t>(value.size())}}};
  }
  // NOLINTEND(*-const-cast, *-union-access)
  if (unacknowledged_ == 0) progressed_at_ = Clock::now();
  while (rd_kafka_error_t* error = rd_kafka_produceva(handle_.get(), arguments.data(), count)) {
    const rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
    const std::size_t size = record.key.size() + record.text.size();
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) note_failure(code, topic, record.key, size);
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && unacknowledged_ == 0) {
      fail(ErrorKind::failed,
           "the record of {} with the key {} has {} bytes. Raise the property queue.buffering.max.kbytes", topic.table,
           record.key.substr(0, longest_key_shown), size);
    }
    await_progress();
  }
  if (++unacknowledged_ % records_between_polls == 0) poll();
}

bool Producer::has_records(std::string_view schema, std::string_view table) {
  constexpr int timeout_ms = std::chrono::milliseconds{connect_patience}.count();
  const auto require_success = [&](rd_kafka_resp_err_t code) {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    fail(ErrorKind::transient, "cannot read the offsets of the topic for {}.{} from Kafka at {}: {}", schema, table,
         hosts_, rd_kafka_err2str(code));
  };
  // A request for one topic could make the broker create it.
  if (!metadata_) {
    const rd_kafka_metadata_t* metadata = nullptr;
    require_success(rd_kafka_metadata(handle_.get(), 1, nullptr, &metadata, timeout_ms));
    metadata_.reset(metadata);
  }
  const std::string name = TopicNames(names_).claim(schema, table);
  for (const rd_kafka_metadata_topic_t& topic :
       std::span(metadata_->topics, static_cast<std::size_t>(metadata_->topic_cnt))) {
    for (int partition = 0; name == topic.topic && partition < topic.partition_cnt; ++partition) {
      std::int64_t low_offset = 0;
      std::int64_t high_offset = 0;
      require_success(rd_kafka_query_watermark_offsets(handle_.get(), topic.topic, partition, &low_offset, &high_offset,
                                                       timeout_ms));
      if (high_offset > 0) return true;
    }
  }
  return false;
}

void Producer::poll() {
  rd_kafka_poll(handle_.get(), 0);
  if (std::exchange(has_progressed_, false)) progressed_at_ = Clock::now();
  if (!failure_ && unacknowledged_ != 0 && Clock::now() - progressed_at_ > silence_patience) {
    failure_.emplace(ErrorKind::transient, fmt::format("Kafka at {} has stopped acknowledging records{}{}", hosts_,
                                                       complaint_.empty() ? "" : ": ", complaint_));
  }
  if (!failure_) return;
  // The report that tells the cause may come after those of the records that were given up for it.
  if (refused_size_ == 0) rd_kafka_flush(handle_.get(), poll_milliseconds);
  throw Error(*failure_);
}

void Producer::drain() {
  for (poll(); unacknowledged_ != 0; poll()) rd_kafka_flush(handle_.get(), poll_milliseconds);
}

void Producer::await_progress() {
  if (!failure_) rd_kafka_poll(handle_.get(), poll_milliseconds);
  poll();
}

Producer::Topic& Producer::topic_of(const events::Record& record) {
  if (const auto known = topics_.find(std::tie(record.schema, record.table)); known != topics_.end())
    return known->second;
  const std::string name = names_.claim(record.schema, record.table);
  Topic topic{.table = record.table.empty() ? "a message" : fmt::format("{}.{}", record.schema, record.table),
              .handle = {rd_kafka_topic_new(handle_.get(), name.c_str(), nullptr), &rd_kafka_topic_destroy}};
  if (!topic.handle)
    fail(ErrorKind::transient, "cannot use the topic {}: {}", name, rd_kafka_err2str(rd_kafka_last_error()));
  return topics_.emplace(std::tuple<std::string, std::string>(record.schema, record.table), std::move(topic))
      .first->second;
}

void Producer::note_failure(rd_kafka_resp_err_t code, const Topic& topic, std::string_view key, std::size_t size) {
  if (!is_refusal(code)) {
    if (!failure_) {
      failure_.emplace(ErrorKind::transient,
                       fmt::format("Kafka did not take a record of {}: {}", topic.table, rd_kafka_err2str(code)));
    }
    return;
  }
  // A broker refuses a whole batch. The largest record is the likeliest cause if that is its size, and else the first.
  if (refused_size_ != 0 && (code != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || size <= refused_size_)) return;
  refused_size_ = size;
  failure_.emplace(ErrorKind::failed,
                   fmt::format("the topic {} refuses the record of {} with the key {} ({} bytes): {}. {}; the next run "
                               "sends it again",
                               rd_kafka_topic_name(topic.handle.get()), topic.table,
                               key.empty() ? "null" : key.substr(0, longest_key_shown), size, rd_kafka_err2str(code),
                               advice_for(code)));
}

void Producer::on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* producer) {
  auto& self = *static_cast<Producer*>(producer);
  --self.unacknowledged_;
  self.has_progressed_ = true;
  if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  self.note_failure(message->err, *static_cast<const Topic*>(message->_private),
                    {static_cast<const char*>(message->key), message->key_len}, message->key_len + message->len);
}

void Producer::on_error(rd_kafka_t* /*handle*/, int code, const char* reason, void* producer) {
  auto& self = *static_cast<Producer*>(producer);
  if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) self.complaint_ = reason;
  self.login_refused_ = self.login_refused_ || code == RD_KAFKA_RESP_ERR__AUTHENTICATION;
  if (code == RD_KAFKA_RESP_ERR__FATAL && !self.failure_)
    self.failure_.emplace(ErrorKind::transient, fmt::format("the Kafka producer has to start again: {}", reason));
}

}  // namespace rowtide::kafka

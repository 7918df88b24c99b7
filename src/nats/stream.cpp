#include "nats/stream.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <span>

#include "change/fail.hpp"
#include "observe/log.hpp"

namespace rowtide::nats {
namespace {

constexpr std::int64_t request_milliseconds = 2000;
/// Making a stream takes an election.
constexpr std::int64_t creation_milliseconds = 8000;
constexpr std::string_view id_label = "rowtide stream ";

std::string find_prefix(const jsStreamConfig& config) {
  const std::string usual = fmt::format("{}.>", config.Name);
  std::string found;
  for (const std::string_view subject : std::span{config.Subjects, static_cast<std::size_t>(config.SubjectsLen)}) {
    const bool serves = subject.ends_with(".>") && !subject.contains('*');
    if (serves && (found.empty() || subject == usual)) found = subject;
  }
  if (found.empty())
    fail(ErrorKind::failed, "the stream {} lacks subjects for rowtide. Add {} to it", config.Name, usual);
  found.pop_back();
  return found;
}

}  // namespace

std::string identity_of(const std::string& url) { return "nats:" + BrokerAddress(url).name; }

Stream::Stream(const std::string& url, const Properties& properties)
    : address_(url), connection_(address_, properties) {
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = request_milliseconds;
  jsCtx* context = nullptr;
  connection_.require(natsConnection_JetStream(&context, connection_.get(), &options), "use JetStream");
  context_.reset(context);
}

std::optional<StreamState> Stream::state() const {
  jsStreamInfo* info = nullptr;
  jsErrCode code{};
  const natsStatus status = js_GetStreamInfo(&info, context_.get(), name().c_str(), nullptr, &code);
  const Owned<jsStreamInfo, jsStreamInfo_Destroy> owned(info);
  if (code == JSStreamNotFoundErr) return std::nullopt;
  require(status, code, "look at");
  // Without a leader any replica answers, and may be behind.
  if (info->Cluster != nullptr && info->Cluster->Name != nullptr && info->Cluster->Leader == nullptr)
    fail(ErrorKind::transient, "the stream {} has no leader", name());

  const jsStreamConfig& config = *info->Config;
  if (config.Retention != js_LimitsPolicy || config.NoAck) {
    fail(ErrorKind::failed,
         "the stream {} would drop changes unread, or not acknowledge them. Use one with the retention `limits` and "
         "with acknowledgements",
         name());
  }
  const std::string_view description = config.Description != nullptr ? config.Description : "";
  const std::int64_t most_bytes = natsConnection_GetMaxPayload(connection_.get());
  return StreamState{
      .id = std::string(description.starts_with(id_label) ? description.substr(id_label.size(), 16) : ""),
      .prefix = find_prefix(config),
      .first = info->State.FirstSeq,
      .last = info->State.LastSeq,
      .has_holes = info->State.NumDeleted != 0,
      .most_bytes = static_cast<std::size_t>(
          config.MaxMsgSize > 0 ? std::min<std::int64_t>(config.MaxMsgSize, most_bytes) : most_bytes)};
}

StreamState Stream::existing_state(ErrorKind if_missing) const {
  const std::optional<StreamState> found = state();
  if (!found) fail(if_missing, "there is no stream {}. Check the name, or start a publisher", name());
  return *found;
}

void Stream::create(int replicas) const {
  std::random_device entropy;
  const std::string description = fmt::format("{}{:08x}{:08x}", id_label, entropy(), entropy());
  const std::string subject = name() + ".>";
  const char* subjects = subject.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = name().c_str();
  config.Description = description.c_str();
  config.Subjects = &subjects;
  config.SubjectsLen = 1;
  config.Replicas = replicas;
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = creation_milliseconds;
  jsErrCode code{};
  const natsStatus status = js_AddStream(nullptr, context_.get(), &config, &options, &code);
  if (code == JSStreamNameExistErr) return;
  require(status, code, "create");
  log::info("created the stream {}, with {} and no limits", name(),
            log::count(static_cast<unsigned>(replicas), "replica"));
}

Message Stream::last_on(const std::string& subject) const {
  natsMsg* message = nullptr;
  jsErrCode code{};
  const natsStatus status = js_GetLastMsg(&message, context_.get(), name().c_str(), subject.c_str(), nullptr, &code);
  if (code != JSNoMessageFoundErr) require(status, code, "read");
  return Message(message);
}

void Stream::publish(const std::string& subject, std::string_view body) const {
  jsErrCode code{};
  const natsStatus status =
      js_Publish(nullptr, context_.get(), subject.c_str(), body.data(), static_cast<int>(body.size()), nullptr, &code);
  require(status, code, "write to");
}

std::string Stream::add_consumer(const std::string& subject, Sequence start, std::chrono::seconds life) const {
  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.DeliverPolicy = js_DeliverByStartSequence;
  config.OptStartSeq = start;
  config.AckPolicy = js_AckNone;
  config.ReplayPolicy = js_ReplayInstant;
  config.FilterSubject = subject.c_str();
  config.InactiveThreshold = std::chrono::nanoseconds{life}.count();
  config.MemoryStorage = true;
  jsConsumerInfo* info = nullptr;
  jsErrCode code{};
  const natsStatus status = js_AddConsumer(&info, context_.get(), name().c_str(), &config, nullptr, &code);
  const Owned<jsConsumerInfo, jsConsumerInfo_Destroy> owned(info);
  require(status, code, "make a consumer of");
  return info->Name;
}

void Stream::require(natsStatus status, jsErrCode code, std::string_view action) const {
  if (status == NATS_OK) return;
  constexpr std::array lasting{JSNotEnabledErr,
                               JSNotEnabledForAccountErr,
                               JSStreamInvalidConfig,
                               JSStreamSubjectOverlapErr,
                               JSStreamReplicasNotSupportedErr,
                               JSMaximumStreamsLimitErr,
                               JSStreamMaxBytesRequiredErr};
  const std::string what = fmt::format("{} the stream {}", action, name());
  if (status == NATS_NO_RESPONDERS)
    fail(ErrorKind::transient, "cannot {}: JetStream does not answer. Is it enabled?", what);
  if (code == jsErrCode{}) connection_.require(status, what);
  const bool lasts = std::ranges::contains(lasting, code);
  fail(lasts ? ErrorKind::failed : ErrorKind::transient, "cannot {}: {}{}", what, last_reason(status),
       lasts ? ". Check --replicas and the server's JetStream settings" : "");
}

}  // namespace rowtide::nats

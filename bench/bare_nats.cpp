// Reads every message of a stream, and prints how many there are and how long libnats alone takes to publish them to
// another, with acknowledgements.
//   rowtide_bench_bare_nats nats://HOST:PORT/STREAM
#include <fmt/core.h>

#include <span>
#include <vector>

#include "nats/reader.hpp"

int main(int count, char** words) {
  using namespace rowtide;
  const std::string url = std::span(words, static_cast<std::size_t>(count)).back();
  const nats::Stream stream(url, {});
  const nats::Sequence last = stream.state().value().last;
  std::vector<std::pair<std::string, std::string>> messages;
  for (nats::Reader reader(stream, stream.name() + ".>", 0); messages.size() < last;) {
    const nats::Message message = reader.await_next().message;
    std::string subject = natsMsg_GetSubject(message.get());
    messages.emplace_back(subject.insert(stream.name().size(), "_bare"), nats::body_of(message));
  }

  const nats::Stream copy(url + "_bare", {});
  copy.create(1);
  const nats::Connection& connection = copy.connection();
  jsOptions options;
  jsOptions_Init(&options);
  options.PublishAsync.MaxPending = 8192;
  options.PublishAsync.StallWait = 10'000;
  jsCtx* context = nullptr;
  connection.require(natsConnection_JetStream(&context, connection.get(), &options), "use JetStream");
  const nats::Owned<jsCtx, jsCtx_Destroy> owned(context);

  const auto started = std::chrono::steady_clock::now();
  for (const auto& [subject, body] : messages)
    connection.require(js_PublishAsync(context, subject.c_str(), body.data(), static_cast<int>(body.size()), nullptr),
                       "publish");
  connection.require(js_PublishAsyncComplete(context, nullptr), "publish");
  fmt::print("{} {}\n", messages.size(),
             std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
  return copy.state().value().last == last ? 0 : 1;
}

// Stands in for the brokers that this build was configured without.
#include "change/fail.hpp"
#include "sinks/jetstream/stream_sink.hpp"
#include "sinks/kafka/kafka_outlet.hpp"
#include "sources/jetstream/branches.hpp"
#include "sources/jetstream/stream_source.hpp"

namespace rowtide {
namespace {

[[maybe_unused, noreturn]] void refuse(std::string_view option) {
  fail(ErrorKind::usage, "this rowtide was built without that broker. Build it with -DROWTIDE_{}=ON", option);
}

}  // namespace

#if !ROWTIDE_KAFKA
std::unique_ptr<events::Outlet> kafka::make_outlet(const Plan&) { refuse("KAFKA"); }
#endif

#if !ROWTIDE_NATS
namespace jetstream {

std::function<std::unique_ptr<Sink>()> sink_maker(const Plan&, Metrics&) { refuse("NATS"); }
std::optional<std::string> get_source_memo(const Plan&, const std::optional<std::string>&) { refuse("NATS"); }
std::unique_ptr<Source> make_source(const Plan&, Metrics&, SinkMaker) { refuse("NATS"); }
void examine(const std::string&, const Properties&, bool) { refuse("NATS"); }
std::vector<Branch> find_branches(const Plan&, const std::function<std::string(const Plan&, const std::string&)>&) {
  refuse("NATS");
}
void ask_for_images(const Branch&, const std::vector<RelationPtr>&) { refuse("NATS"); }

}  // namespace jetstream
#endif

}  // namespace rowtide

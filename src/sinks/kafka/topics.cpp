#include "sinks/kafka/topics.hpp"

#include <algorithm>

#include "change/fail.hpp"
#include "change/hash.hpp"
#include "change/text.hpp"

namespace rowtide::kafka {
namespace {

constexpr std::size_t longest_topic = 249;

}  // namespace

std::string TopicNames::claim(std::string_view schema, std::string_view table) {
  const std::string name = table.empty() ? "message" : fmt::format("{}.{}", schema, table);
  std::string topic = prefix_ + '.' + name;
  // Underscores alone would leave nothing of a name in another script.
  const bool needs_hash =
      topic.size() > longest_topic || std::ranges::any_of(name, [](unsigned char byte) { return byte > 127; });
  std::ranges::replace_if(topic, [](const char& letter) { return !is_word({&letter, 1}, "-_."); }, '_');
  if (needs_hash) {
    const std::string suffix = fmt::format("_{:08x}", static_cast<std::uint32_t>(stable_hash(name)));
    topic = topic.substr(0, longest_topic - suffix.size()) + suffix;
  }
  if (const std::string& first = tables_by_topic_.try_emplace(topic, name).first->second; first != name) {
    fail(ErrorKind::usage, "both {} and {} would go to the topic {}. Send one with a pipeline of another prefix", first,
         name, topic);
  }
  return topic;
}

}  // namespace rowtide::kafka

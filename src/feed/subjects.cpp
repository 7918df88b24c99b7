#include "feed/subjects.hpp"

#include <fmt/core.h>

#include "change/hash.hpp"
#include "change/text.hpp"

namespace rowtide::feed {
namespace {

/// A server takes a line of 4 KiB for a message's subjects.
constexpr std::size_t longest_token = 400;

}  // namespace

std::string token(std::string_view name) {
  if (name.empty()) return "_";
  std::string text;
  for (const char& letter : name) {
    const bool is_safe = is_word({&letter, 1}, "-_") && name != "_";
    text += is_safe ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return text.size() <= longest_token ? text
                                      : fmt::format("{}~{:016x}", text.substr(0, longest_token), stable_hash(name));
}

std::string events_subject(std::string_view prefix, std::string_view instance, std::string_view schema,
                           std::string_view table) {
  return fmt::format("{}events.{}.{}.{}", prefix, token(instance), token(schema), token(table));
}

std::string publisher_name(std::string_view instance, std::string_view pipeline) {
  return fmt::format("{}.{}", token(instance), pipeline);
}

std::string feed_subject(std::string_view prefix, std::string_view publisher) {
  return fmt::format("{}feed.{}", prefix, publisher);
}

std::string asks_subject(std::string_view prefix, std::string_view publisher) {
  return fmt::format("{}asks.{}", prefix, publisher);
}

}  // namespace rowtide::feed

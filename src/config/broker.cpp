#include "config/broker.hpp"

#include <algorithm>
#include <cstdint>

#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t longest_name = 128;

bool is_host(std::string_view host) {
  const auto colon = host.rfind(':');
  const bool has_port = colon != npos && !host.ends_with(']');
  return is_word(host.substr(0, has_port ? colon : npos), "-_.[]:") &&
         (!has_port || parse_number<std::uint16_t>(host.substr(colon + 1)));
}

}  // namespace

BrokerAddress::BrokerAddress(std::string_view url) {
  const bool for_nats = is_nats(url);
  url.remove_prefix(url.find("//") + 2);
  if (const auto at = url.rfind('@'); at != npos) {
    login = url.substr(0, at);
    url.remove_prefix(at + 1);
  }
  if (url.ends_with('/')) url.remove_suffix(1);
  const auto slash = url.find('/');
  if (slash != npos) name = url.substr(slash + 1);
  for (const std::string_view host : split(url.substr(0, slash), ',')) hosts.emplace_back(host);

  if (!std::ranges::all_of(hosts, is_host) || !is_word(name, for_nats ? "-_" : "-_.") || name.size() > longest_name) {
    fail(ErrorKind::usage, "write the address as {}, with up to {} letters, digits, {} in the last part",
         for_nats ? "nats://HOST:PORT/STREAM" : "kafka://HOST:PORT/PREFIX", longest_name,
         for_nats ? "- and _" : "dots, - and _");
  }
  if (!for_nats && !login.empty()) {
    fail(ErrorKind::usage,
         "a Kafka address takes no login. Set sasl.username and sasl.password under target.properties");
  }
}

}  // namespace rowtide

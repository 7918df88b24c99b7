// Where a message broker is: nats://HOST:PORT/STREAM or kafka://HOST:PORT/PREFIX.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace rowtide {

/// Settings for a broker's client. They may hold secrets, so their values are never printed.
using Properties = std::map<std::string, std::string, std::less<>>;

inline bool is_nats(std::string_view address) { return address.starts_with("nats://"); }
inline bool is_kafka(std::string_view address) { return address.starts_with("kafka://"); }

struct BrokerAddress {
  explicit BrokerAddress(std::string_view url);

  /// `user:password` or a token, as written; empty if the URL has none.
  std::string login;
  /// Each is `HOST` or `HOST:PORT`.
  std::vector<std::string> hosts;
  /// The stream, or the prefix of the topics.
  std::string name;
};

}  // namespace rowtide

#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "change/text.hpp"
#include "pg/connection.hpp"
#include "rowtide/pgoutput/client.hpp"

namespace rowtide::pg {

/// What pgoutput is told, less what this server is too old for.
inline std::map<std::string, std::string> plugin_options(const Connection& connection,
                                                         const pgoutput::StreamOptions& stream) {
  const int protocol = std::clamp((PQserverVersion(connection.get()) / 10'000) - 12, 1, 3);
  const auto flag = [](bool is_on) { return is_on ? "true" : "false"; };
  std::map<std::string, std::string> options{{"proto_version", std::to_string(protocol)},
                                             {"publication_names", quote_name(stream.publication)}};
  if (protocol >= 2) {
    options.insert(
        {{"binary", flag(stream.binary)}, {"streaming", flag(stream.streaming)}, {"messages", flag(stream.messages)}});
  }
  if (protocol >= 3 && stream.two_phase) options["two_phase"] = "true";
  return options;
}

}  // namespace rowtide::pg

// Where in a stream things go. `prefix` ends with a dot.
#pragma once

#include <string>
#include <string_view>

namespace rowtide::feed {

/// Any name as one token of a subject. Different names give different tokens.
std::string token(std::string_view name);

/// `PREFIX.events.INSTANCE.SCHEMA.TABLE`: JSON, for any consumer.
std::string events_subject(std::string_view prefix, std::string_view instance, std::string_view schema,
                           std::string_view table);

/// `INSTANCE.PIPELINE`, by which workers know a publisher.
std::string publisher_name(std::string_view instance, std::string_view pipeline);
/// `PREFIX.feed.PUBLISHER`: its changes, for workers.
std::string feed_subject(std::string_view prefix, std::string_view publisher);
/// `PREFIX.asks.PUBLISHER`: from a worker, a JSON list of the tables to send again; an empty one for a new epoch.
std::string asks_subject(std::string_view prefix, std::string_view publisher);

}  // namespace rowtide::feed

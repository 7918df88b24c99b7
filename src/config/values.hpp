// The small languages of the configuration.
#pragma once

#include <string>

#include "catalog/yaml.hpp"
#include "config/plan.hpp"

namespace rowtide {

/// `500ms`, `10s`, `1h30m`
Duration read_duration(const Yaml& node);
/// Null for UTC.
const std::chrono::time_zone* read_time_zone(const Yaml& node);
/// A time without a zone is in `zone`.
Instant read_instant(const Yaml& node, const std::chrono::time_zone* zone);
/// The text with each `${env:NAME}` replaced. An error never quotes it, as it may hold a password.
std::string read_secret(const Yaml& node);
/// The same, which must not be empty.
std::string read_address(const Yaml& node);
Filter read_filter(const Yaml& node);
ExtraField read_extra_field(const Yaml& node, const std::string& instance);
ColumnType read_column_type(const Yaml& node);

}  // namespace rowtide

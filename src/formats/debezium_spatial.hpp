// Debezium's encodings of PostgreSQL's geometric types, of PostGIS and of pgvector.
#pragma once

#include <string>
#include <string_view>

namespace rowtide::formats {

/// Appends the JSON for a value in PostgreSQL's output format. Returns false, having appended nothing, for other text.
using SpatialEncoder = bool (*)(std::string& out, std::string_view text);

/// Null unless `type_name`, which has no schema or modifier, is one of those types.
SpatialEncoder find_spatial_encoder(std::string_view type_name);

}  // namespace rowtide::formats

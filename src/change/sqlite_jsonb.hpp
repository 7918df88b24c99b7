#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rowtide {

/// The JSON text of a blob in SQLite's binary format (sqlite.org/jsonb.html). Nothing for any other bytes.
std::optional<std::string> decode_sqlite_jsonb(std::string_view blob);

}  // namespace rowtide

/// \file
/// Places and transactions in PostgreSQL's write-ahead log.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rowtide {

/// A position in the log. Zero is none.
enum class Lsn : std::uint64_t {};

/// A transaction's id. Zero is none.
enum class Xid : std::uint32_t {};

/// As PostgreSQL writes it: `0/16B3748`.
std::string to_string(Lsn lsn);

/// Reads what to_string() writes.
std::optional<Lsn> parse_lsn(std::string_view text);

}  // namespace rowtide

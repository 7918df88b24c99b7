// A publisher's feed is one long run of bytes, and each message a piece of it that says where it belongs. So a piece
// that comes twice, or not at all, is plain to see.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace rowtide::feed {

struct Place {
  /// A feed starts over, with an image of every table, under a higher one.
  std::uint64_t epoch = 0;
  std::uint64_t offset = 0;

  friend auto operator<=>(const Place&, const Place&) = default;
};

struct Piece {
  static constexpr std::size_t header_bytes = 38;

  Place start;
  /// The stream had every byte before this offset when the piece was sent.
  std::uint64_t acknowledged = 0;
  bool ends_commit = false;
  /// If it ends one: that commit has an image of a table, or says that one is gone.
  bool renews_tables = false;
  std::string_view bytes;

  [[nodiscard]] Place end() const { return {start.epoch, start.offset + bytes.size()}; }
  [[nodiscard]] std::string encode() const;
  /// The result points into `message`. Throws unless that is a piece.
  static Piece decode(std::string_view message);
};

}  // namespace rowtide::feed

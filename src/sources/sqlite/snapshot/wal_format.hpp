// The headers in a write-ahead log and its index. Nothing here reads a file.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rowtide::sqlite {

/// Pages count from 1.
using PageNumber = std::uint32_t;
/// Frames count from 1.
using FrameNumber = std::uint32_t;
/// They differ between two generations of a WAL. A reset adds one to the upper half.
using Salts = std::uint64_t;
using WalChecksum = std::array<std::uint32_t, 2>;

/// What the start of the `-shm` file says about the WAL.
struct WalIndex {
  static constexpr std::size_t size = 100;

  /// Rises by one with each commit, until the index is rebuilt.
  std::uint32_t commit_count = 0;
  /// The frames after this one are not committed.
  FrameNumber last_frame = 0;
  Salts salts = 0;

  /// Nothing if the bytes are no header, or one that is being written.
  static std::optional<WalIndex> parse(std::string_view bytes);
};

struct FrameHeader {
  static constexpr std::size_t size = 24;

  PageNumber page = 0;
  /// The size of the database after the commit that this frame ends. Zero in any other frame.
  PageNumber page_count = 0;
  /// Of the WAL up to the end of this frame. A transaction that rewrites one of its frames leaves the later ones with
  /// no salts or checksum until it commits, and before SQLite 3.50.2, ROLLBACK TO can leave them so for good.
  std::optional<WalChecksum> checksum;

  /// Nothing unless the bytes are the header of a frame with these salts, or with none.
  static std::optional<FrameHeader> parse(std::string_view bytes, Salts salts);
};

struct WalHeader {
  static constexpr std::size_t size = 32;

  bool has_big_endian_checksums = false;
  std::uint32_t page_size = 0;
  Salts salts = 0;
  WalChecksum checksum{};

  /// Nothing if the bytes are no header, or one that is being written.
  static std::optional<WalHeader> parse(std::string_view bytes);

  /// Of that frame's header. Its page follows.
  [[nodiscard]] std::uint64_t get_frame_offset(FrameNumber frame) const;
  /// Continues `previous` over a frame's header and page. Nothing if `frame` is shorter than those.
  [[nodiscard]] std::optional<WalChecksum> compute_checksum(WalChecksum previous, std::string_view frame) const;

  friend bool operator==(const WalHeader&, const WalHeader&) = default;
};

constexpr std::size_t database_header_size = 100;

bool is_wal_mode(std::string_view database_header);
bool is_valid_page_size(std::uint32_t page_size);

}  // namespace rowtide::sqlite

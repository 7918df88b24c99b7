#include "sources/sqlite/snapshot/wal_format.hpp"

#include <bit>
#include <cstring>

#include "change/bytes.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::uint32_t wal_format_version = 3'007'000;
/// The lowest bit is set if the checksums are big-endian.
constexpr std::uint32_t wal_magic = 0x377f'0682;

/// The index has two of these, in the host's byte order.
struct StoredIndexHeader {
  std::uint32_t version;
  std::uint32_t unused;
  std::uint32_t commit_count;
  std::uint8_t is_initialised;
  std::uint8_t checksum_order;
  std::uint16_t page_size;
  std::uint32_t last_frame;
  std::uint32_t page_count;
  WalChecksum frame_checksum;
  std::array<char, 8> salts;
  WalChecksum checksum;
};

WalChecksum add_to_checksum(WalChecksum sums, std::string_view bytes, std::endian order) {
  for (WalChecksum words{}; bytes.size() >= sizeof(words); bytes.remove_prefix(sizeof(words))) {
    std::memcpy(words.data(), bytes.data(), sizeof(words));
    if (order != std::endian::native) words = {std::byteswap(words[0]), std::byteswap(words[1])};
    sums[0] += words[0] + sums[1];
    sums[1] += words[1] + sums[0];
  }
  return sums;
}

WalChecksum read_checksum(ByteReader& reader) {
  return {reader.take_int<std::uint32_t>(), reader.take_int<std::uint32_t>()};
}

std::endian get_checksum_order(const WalHeader& header) {
  return header.has_big_endian_checksums ? std::endian::big : std::endian::little;
}

}  // namespace

std::optional<WalIndex> WalIndex::parse(std::string_view bytes) {
  constexpr std::size_t copy_size = sizeof(StoredIndexHeader);
  if (bytes.size() < size || bytes.substr(0, copy_size) != bytes.substr(copy_size, copy_size)) return std::nullopt;
  StoredIndexHeader header{};
  std::memcpy(&header, bytes.data(), copy_size);
  if (header.version != wal_format_version || header.is_initialised == 0 ||
      add_to_checksum({}, bytes.substr(0, copy_size - sizeof(WalChecksum)), std::endian::native) != header.checksum) {
    return std::nullopt;
  }
  return WalIndex{.commit_count = header.commit_count,
                  .last_frame = header.last_frame,
                  .salts = ByteReader({header.salts.data(), header.salts.size()}).take_int<Salts>()};
}

std::optional<FrameHeader> FrameHeader::parse(std::string_view bytes, Salts salts) {
  if (bytes.size() < size) return std::nullopt;
  ByteReader reader(bytes);
  FrameHeader header{.page = reader.take_int<PageNumber>(), .page_count = reader.take_int<PageNumber>()};
  const auto frame_salts = reader.take_int<Salts>();
  if (header.page == 0 || (frame_salts != salts && frame_salts != 0)) return std::nullopt;
  if (frame_salts != 0) header.checksum = read_checksum(reader);
  return header;
}

std::optional<WalHeader> WalHeader::parse(std::string_view bytes) {
  if (bytes.size() < size) return std::nullopt;
  ByteReader reader(bytes);
  const auto magic = reader.take_int<std::uint32_t>();
  if ((magic & ~1U) != wal_magic || reader.take_int<std::uint32_t>() != wal_format_version) return std::nullopt;
  WalHeader header{.has_big_endian_checksums = magic != wal_magic, .page_size = reader.take_int<std::uint32_t>()};
  [[maybe_unused]] const auto checkpoint_sequence = reader.take_int<std::uint32_t>();
  header.salts = reader.take_int<Salts>();
  header.checksum = read_checksum(reader);
  const WalChecksum expected =
      add_to_checksum({}, bytes.substr(0, size - sizeof(WalChecksum)), get_checksum_order(header));
  return is_valid_page_size(header.page_size) && header.checksum == expected ? std::optional{header} : std::nullopt;
}

std::uint64_t WalHeader::get_frame_offset(FrameNumber frame) const {
  return size + ((std::uint64_t{frame} - 1) * (FrameHeader::size + page_size));
}

std::optional<WalChecksum> WalHeader::compute_checksum(WalChecksum previous, std::string_view frame) const {
  if (frame.size() < FrameHeader::size + page_size) return std::nullopt;
  const std::endian order = get_checksum_order(*this);
  return add_to_checksum(add_to_checksum(previous, frame.substr(0, 2 * sizeof(PageNumber)), order),
                         frame.substr(FrameHeader::size, page_size), order);
}

bool is_wal_mode(std::string_view database_header) {
  constexpr std::size_t write_version_offset = 18;
  return database_header.size() > write_version_offset && database_header[write_version_offset] == 2;
}

bool is_valid_page_size(std::uint32_t page_size) {
  return page_size >= 512 && page_size <= 65'536 && std::has_single_bit(page_size);
}

}  // namespace rowtide::sqlite

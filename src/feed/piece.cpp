#include "feed/piece.hpp"

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/hash.hpp"

namespace rowtide::feed {
namespace {

constexpr std::string_view magic = "RTF";
constexpr std::uint8_t format_version = 1;

}  // namespace

std::string Piece::encode() const {
  std::string message(magic);
  message.reserve(header_bytes + bytes.size());
  put_int(message, format_version);
  for (const std::uint64_t number : {start.epoch, start.offset, acknowledged}) put_int(message, number);
  for (const bool flag : {ends_commit, renews_tables}) put_flag(message, flag);
  message += bytes;
  put_int(message, stable_hash(message));
  return message;
}

Piece Piece::decode(std::string_view message) {
  const bool is_ours = message.size() >= header_bytes && message.starts_with(magic);
  const std::size_t size = message.size() - sizeof(std::uint64_t);
  if (!is_ours || ByteReader(message.substr(size)).take_int<std::uint64_t>() != stable_hash(message.substr(0, size))) {
    fail(ErrorKind::malformed, "the stream has a message on a feed's subject that rowtide did not write. Delete it");
  }
  ByteReader reader(message.substr(magic.size(), size - magic.size()));
  if (reader.take_int<std::uint8_t>() > format_version)
    fail(ErrorKind::failed, "the stream was written by a newer rowtide. Upgrade this one");
  return {.start = {reader.take_int<std::uint64_t>(), reader.take_int<std::uint64_t>()},
          .acknowledged = reader.take_int<std::uint64_t>(),
          .ends_commit = reader.take_flag(),
          .renews_tables = reader.take_flag(),
          .bytes = reader.rest()};
}

}  // namespace rowtide::feed

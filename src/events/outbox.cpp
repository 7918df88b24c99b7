#include "events/outbox.hpp"

#include <fcntl.h>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/hash.hpp"

namespace rowtide::events {
namespace {

constexpr std::size_t block_bytes = 256 * kibibyte;
/// A block's size and checksum.
constexpr std::size_t header_bytes = 2 * sizeof(std::uint64_t);
/// One byte holds a record's kind, below this, and its number of headers.
constexpr std::size_t kinds = 4;

}  // namespace

Outbox::Outbox(const std::filesystem::path& path) : path_(path), file_(path, O_RDWR | O_CREAT | O_APPEND) {}

void Outbox::add(const Record& record) {
  for (const std::string_view part : {record.schema, record.table, record.key, record.text}) put_sized(block_, part);
  put_int(block_, static_cast<std::uint8_t>(static_cast<std::size_t>(record.kind) + (record.headers.size() * kinds)));
  for (const Header& header : record.headers) {
    put_int(block_, static_cast<std::uint8_t>(header.name));
    put_sized(block_, header.value);
  }
  if (block_.size() >= block_bytes) flush();
}

std::uint64_t Outbox::flush() {
  if (block_.empty()) return size_;
  std::string header;
  put_int<std::uint64_t>(header, block_.size());
  put_int(header, stable_hash(block_));
  file_.write(header);
  file_.write(block_);
  size_ += header.size() + block_.size();
  block_.clear();
  return size_;
}

bool Outbox::holds(std::uint64_t size) const {
  return for_each_block(size, [](std::string_view) {});
}

void Outbox::send(std::uint64_t size, Outlet& outlet) const {
  const bool whole = for_each_block(size, [&](std::string_view block) {
    for (ByteReader reader(block); !reader.done();) {
      Record record{reader.take_sized(), reader.take_sized(), reader.take_sized(), reader.take_sized()};
      const std::size_t form = reader.take_int<std::uint8_t>();
      std::array<Header, Record::most_headers> headers;
      for (std::size_t index = 0; index < form / kinds; ++index)
        headers.at(index) = {static_cast<HeaderName>(reader.take_int<std::uint8_t>()), reader.take_sized()};
      record.kind = static_cast<Record::Kind>(form % kinds);
      record.headers = std::span{headers}.first(form / kinds);
      outlet.send(record);
    }
  });
  if (!whole) fail(ErrorKind::failed, "{} is damaged. Run again with --recopy", path_.string());
}

void Outbox::clear() {
  file_.resize(0);
  size_ = 0;
}

bool Outbox::for_each_block(std::uint64_t size, const std::function<void(std::string_view)>& visit) const {
  for (std::uint64_t offset = 0; offset < size;) {
    const std::string header = file_.read_at(offset, header_bytes);
    if (header.size() != header_bytes) return false;
    ByteReader reader(header);
    const auto block_size = reader.take_int<std::uint64_t>();
    if (block_size > size - offset) return false;
    const std::string block = file_.read_at(offset + header_bytes, block_size);
    if (stable_hash(block) != reader.take_int<std::uint64_t>()) return false;
    visit(block);
    offset += header_bytes + block_size;
  }
  return true;
}

}  // namespace rowtide::events

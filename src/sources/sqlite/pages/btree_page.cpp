#include "sources/sqlite/pages/btree_page.hpp"

#include <array>

#include "change/bytes.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::size_t smallest_usable_size = 480;

enum class PageType : std::uint8_t { key_interior = 2, rowid_interior = 5, key_leaf = 10, rowid_leaf = 13 };

void require(bool condition) {
  if (!condition) throw Error(ErrorKind::malformed, "the page is not understood");
}

/// Seven bits in each of up to eight bytes, and eight in a ninth.
std::uint64_t take_varint(ByteReader& reader) {
  std::uint64_t number = 0;
  for (int length = 1; length < 9; ++length) {
    const auto byte = reader.take_int<std::uint8_t>();
    number = number << 7U | (byte & 0x7fU);
    if (byte < 0x80) return number;
  }
  return number << 8U | reader.take_int<std::uint8_t>();
}

Value take_field(ByteReader& body, std::uint64_t serial_type) {
  constexpr std::array<std::size_t, 7> integer_sizes{0, 1, 2, 3, 4, 6, 8};
  if (serial_type == 0) return {};
  if (serial_type < integer_sizes.size()) {
    const std::string_view bytes = body.take(integer_sizes.at(serial_type));
    std::uint64_t bits = static_cast<unsigned char>(bytes.front()) >= 0x80 ? UINT64_MAX : 0;
    for (const char byte : bytes) bits = bits << 8U | static_cast<unsigned char>(byte);
    return Value::integer(static_cast<std::int64_t>(bits));
  }
  if (serial_type == 7) return Value::from_bits(ValueKind::real, body.take_int<std::int64_t>());
  if (serial_type == 8 || serial_type == 9) return Value::integer(serial_type == 9 ? 1 : 0);
  require(serial_type >= 12);
  return Value::from_bytes(serial_type % 2 == 0 ? ValueKind::bytes : ValueKind::text,
                           body.take((serial_type - 12) / 2));
}

}  // namespace

BtreePage::BtreePage(std::string_view usable) : bytes_(usable) {
  require(usable.size() >= smallest_usable_size);
  ByteReader reader(usable);
  const auto type = static_cast<PageType>(reader.take_int<std::uint8_t>());
  is_leaf_ = type == PageType::key_leaf || type == PageType::rowid_leaf;
  has_rowids_ = type == PageType::rowid_interior || type == PageType::rowid_leaf;
  require(is_leaf_ || has_rowids_ || type == PageType::key_interior);
  // The cells' count lies between facts on free space.
  reader.take(2);
  const std::size_t cells = reader.take_int<std::uint16_t>();
  reader.take(3);
  if (!is_leaf_) last_child_ = reader.take_int<PageNumber>();
  pointers_ = reader.take(2 * cells);
}

Cell BtreePage::cell(std::size_t index) const {
  require(index < size());
  ByteReader reader(bytes_);
  reader.take(ByteReader(pointers_.substr(2 * index)).take_int<std::uint16_t>());
  Cell cell;
  if (!is_leaf_) cell.child = reader.take_int<PageNumber>();
  const std::uint64_t record_size = is_leaf_ || !has_rowids_ ? take_varint(reader) : 0;
  if (has_rowids_) cell.rowid = static_cast<std::int64_t>(take_varint(reader));
  cell.local = reader.take(local_size(record_size));
  cell.overflow_bytes = record_size - cell.local.size();
  if (cell.overflow_bytes != 0) cell.overflow = reader.take_int<PageNumber>();
  return cell;
}

/// The file format's rule, which fills the last page of a chain if it can.
std::size_t BtreePage::local_size(std::uint64_t record_size) const {
  const std::size_t usable = bytes_.size();
  const std::size_t most = has_rowids_ ? usable - 35 : ((usable - 12) * 64 / 255) - 23;
  if (record_size <= most) return record_size;
  const std::size_t least = ((usable - 12) * 32 / 255) - 23;
  const std::size_t remainder = least + ((record_size - least) % (usable - sizeof(PageNumber)));
  return remainder <= most ? remainder : least;
}

OverflowPage::OverflowPage(std::string_view usable) {
  ByteReader reader(usable);
  next = reader.take_int<PageNumber>();
  content = reader.rest();
}

std::vector<Value> leading_values(std::string_view start, std::size_t count) {
  // The header begins with its own size.
  ByteReader size(start);
  ByteReader body(start);
  ByteReader header(body.take(take_varint(size)));
  take_varint(header);
  std::vector<Value> values;
  while (values.size() < count) values.push_back(take_field(body, take_varint(header)));
  return values;
}

}  // namespace rowtide::sqlite

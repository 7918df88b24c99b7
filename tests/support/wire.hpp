// Builds pgoutput's messages byte by byte, with none of rowtide's code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rowtide::test::wire {

/// Big-endian fields, in the order of the calls.
class Bytes {
 public:
  Bytes& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  Bytes& int8(std::int64_t number) { return integer(number, 1); }
  Bytes& int16(std::int64_t number) { return integer(number, 2); }
  Bytes& int32(std::int64_t number) { return integer(number, 4); }
  Bytes& int64(std::int64_t number) { return integer(number, 8); }
  Bytes& name(std::string_view text) { return raw(text).int8(0); }
  Bytes& sized(std::string_view bytes) { return int32(std::ssize(bytes)).raw(bytes); }

  operator std::string() const { return bytes_; }

 private:
  Bytes& integer(std::int64_t number, int size) {
    while (size-- > 0) bytes_ += static_cast<char>(number >> (8 * size));
    return *this;
  }

  std::string bytes_;
};

inline Bytes message(char tag) { return Bytes().int8(tag); }

constexpr std::uint32_t int4_type = 23;
constexpr std::uint32_t text_type = 25;

struct Column {
  std::string name;
  std::uint32_t type = text_type;
  bool is_key = false;
};

/// Each of these is one cell of a Tuple.
inline std::string text(std::string_view value) { return message('t').sized(value); }
inline std::string binary(const std::string& value) { return message('b').sized(value); }
inline std::string null() { return "n"; }
inline std::string unchanged() { return "u"; }

using Tuple = std::vector<std::string>;

inline std::string tuple(char tag, const Tuple& cells) {
  Bytes bytes = message(tag).int16(std::ssize(cells));
  for (const std::string& cell : cells) bytes.raw(cell);
  return bytes;
}

/// Times are microseconds since the year 2000.
inline std::string begin(std::uint32_t xid, std::int64_t lsn = 100, std::int64_t time = 0) {
  return message('B').int64(lsn).int64(time).int32(xid);
}
inline std::string commit(std::int64_t lsn = 100, std::int64_t end_lsn = 101, std::int64_t time = 0) {
  return message('C').int8(0).int64(lsn).int64(end_lsn).int64(time);
}

inline std::string relation(std::uint32_t id, std::string_view table, const std::vector<Column>& columns,
                            char identity = 'd', std::string_view schema = "public") {
  Bytes bytes = message('R').int32(id).name(schema).name(table).int8(identity).int16(std::ssize(columns));
  for (const Column& column : columns) bytes.int8(column.is_key ? 1 : 0).name(column.name).int32(column.type).int32(-1);
  return bytes;
}
inline std::string type(std::uint32_t id, std::string_view schema, std::string_view name) {
  return message('Y').int32(id).name(schema).name(name);
}

inline std::string insert(std::uint32_t id, const Tuple& row) { return message('I').int32(id).raw(tuple('N', row)); }
inline std::string update(std::uint32_t id, const Tuple& row) { return message('U').int32(id).raw(tuple('N', row)); }
/// `old_kind` is 'K' for a key, and 'O' for a whole row.
inline std::string update(std::uint32_t id, char old_kind, const Tuple& old_row, const Tuple& row) {
  return message('U').int32(id).raw(tuple(old_kind, old_row)).raw(tuple('N', row));
}
inline std::string remove(std::uint32_t id, char old_kind, const Tuple& old_row) {
  return message('D').int32(id).raw(tuple(old_kind, old_row));
}
inline std::string truncate(const std::vector<std::uint32_t>& ids, int options = 0) {
  Bytes bytes = message('T').int32(std::ssize(ids)).int8(options);
  for (const std::uint32_t id : ids) bytes.int32(id);
  return bytes;
}
inline std::string logical_message(bool transactional, std::int64_t lsn, std::string_view prefix,
                                   std::string_view content) {
  return message('M').int8(transactional ? 1 : 0).int64(lsn).name(prefix).sized(content);
}

/// A relation, type or change as it is sent within a stream block.
inline std::string streamed(std::uint32_t xid, std::string_view plain) {
  return message(plain.front()).int32(xid).raw(plain.substr(1));
}
inline std::string stream_start(std::uint32_t xid, bool first_segment) {
  return message('S').int32(xid).int8(first_segment ? 1 : 0);
}
inline std::string stream_stop() { return "E"; }
inline std::string stream_commit(std::uint32_t xid, std::int64_t lsn = 100, std::int64_t end_lsn = 101,
                                 std::int64_t time = 0) {
  return message('c').int32(xid).int8(0).int64(lsn).int64(end_lsn).int64(time);
}
inline std::string stream_abort(std::uint32_t xid, std::uint32_t subxid) {
  return message('A').int32(xid).int32(subxid);
}

/// `tag` is 'b' to begin, 'P' to prepare, 'p' to prepare a stream, 'K' to commit and 'r' to roll back.
inline std::string two_phase(char tag, std::uint32_t xid, std::string_view gid, std::int64_t lsn = 100,
                             std::int64_t end_lsn = 101, std::int64_t time = 0) {
  Bytes bytes = message(tag);
  if (tag != 'b') bytes.int8(0);
  bytes.int64(lsn).int64(end_lsn).int64(time);
  if (tag == 'r') bytes.int64(time + 1);
  return bytes.int32(xid).name(gid);
}

}  // namespace rowtide::test::wire

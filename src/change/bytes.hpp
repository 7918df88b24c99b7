// Big-endian reading and writing, for PostgreSQL's wire formats and rowtide's stored ones.
#pragma once

#include <endian.h>

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "rowtide/error.hpp"
#include "rowtide/value.hpp"

namespace rowtide {

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = 1024 * kibibyte;

/// Swaps between the host's byte order and big-endian, either way.
template <std::integral Int>
Int big_endian(Int number) {
  if constexpr (sizeof(Int) == 8) return static_cast<Int>(htobe64(static_cast<std::uint64_t>(number)));
  if constexpr (sizeof(Int) == 4) return static_cast<Int>(htobe32(static_cast<std::uint32_t>(number)));
  if constexpr (sizeof(Int) == 2) return static_cast<Int>(htobe16(static_cast<std::uint16_t>(number)));
  return number;
}

template <std::integral Int>
void put_int(std::string& out, Int number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Int)>>(big_endian(number));
  out.append(bytes.data(), bytes.size());
}

inline void put_flag(std::string& out, bool flag) { out.push_back(flag ? 1 : 0); }

/// Bytes after their length: one byte of it for short strings, five for long ones.
inline void put_sized(std::string& out, std::string_view bytes) {
  if (bytes.size() < UINT8_MAX) {
    out.push_back(static_cast<char>(bytes.size()));
  } else {
    put_int<std::uint8_t>(out, UINT8_MAX);
    put_int(out, static_cast<std::uint32_t>(bytes.size()));
  }
  out.append(bytes);
}

inline void put_value(std::string& out, const Value& value) {
  out.push_back(static_cast<char>(value.kind()));
  if (value.has_bytes()) {
    put_sized(out, value.as_bytes());
  } else if (value.kind() > ValueKind::absent) {
    put_int(out, value.bits());
  }
}

/// Reads what the put functions wrote. Results point into the input. Running past its end throws.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) fail_at_end();
    const std::string_view taken{rest_.data(), size};
    rest_.remove_prefix(size);
    return taken;
  }

  template <std::integral Int>
  Int take_int() {
    Int number{};
    std::memcpy(&number, take(sizeof(Int)).data(), sizeof(Int));
    return big_endian(number);
  }

  bool take_flag() { return take_int<std::uint8_t>() != 0; }

  std::string_view take_sized() {
    const auto size = take_int<std::uint8_t>();
    return take(size < UINT8_MAX ? size : take_int<std::uint32_t>());
  }

  Value take_value() {
    const auto kind = static_cast<ValueKind>(take_int<std::uint8_t>());
    if (kind >= ValueKind::numeric) return Value::from_bytes(kind, take_sized());
    return Value::from_bits(kind, kind > ValueKind::absent ? take_int<std::int64_t>() : 0);
  }

 private:
  // Apart from take(), which is then small enough to be inlined.
  [[noreturn]] static void fail_at_end() { throw Error(ErrorKind::malformed, "the data ends too early"); }

  std::string_view rest_;
};

}  // namespace rowtide

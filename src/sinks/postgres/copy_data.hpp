#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pg/connection.hpp"
#include "rowtide/value.hpp"
#include "sinks/postgres/target_table.hpp"

namespace rowtide::postgres {

enum class CopyFormat : std::uint8_t { binary, text };

/// What the input function of the value's type takes; nothing for NULL.
std::optional<std::string> input_text(const Value& value);

/// Rows as COPY takes them. Binary needs every column to be of a type with a known family.
class CopyData {
 public:
  explicit CopyData(CopyFormat format) : format_(format) {}

  void reserve(std::size_t size) { bytes_.reserve(size); }
  void begin_row(std::size_t fields);
  /// `value` must already be of the column's family.
  void put(const Value& value, TypeId type);
  void end_row();

  void clear() { bytes_.clear(); }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  /// Runs `copy`, which ends in `COPY table (columns)`, with the rows between two offsets.
  void send(pg::Connection& connection, const std::string& copy, std::size_t from = 0,
            std::size_t to = std::string::npos) const;

 private:
  void put_binary(const Value& value, TypeId type);
  void put_text(const Value& value);

  CopyFormat format_;
  std::string bytes_;
};

}  // namespace rowtide::postgres

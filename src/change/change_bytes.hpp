// One change as bytes, for files and streams.
#pragma once

#include <string>
#include <vector>

#include "change/bytes.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

inline void put_change(std::string& out, const RowChange& change) {
  put_int(out, static_cast<std::uint8_t>(change.operation));
  for (const Row row : {change.old_values, change.new_values}) {
    put_int(out, static_cast<std::uint16_t>(row.size()));
    for (const Value& value : row) put_value(out, value);
  }
  put_int(out, static_cast<std::uint64_t>(change.position));
}

class ChangeReader {
 public:
  /// The result lasts until the next call, and points into the reader's input.
  RowChange take(ByteReader& reader) {
    return {static_cast<Operation>(reader.take_int<std::uint8_t>()), take_row(reader, old_values_),
            take_row(reader, new_values_), Lsn{reader.take_int<std::uint64_t>()}};
  }

 private:
  static Row take_row(ByteReader& reader, std::vector<Value>& values) {
    values.resize(reader.take_int<std::uint16_t>());
    for (Value& value : values) value = reader.take_value();
    return values;
  }

  std::vector<Value> old_values_;
  std::vector<Value> new_values_;
};

}  // namespace rowtide

#include "sources/sqlite/table_state.hpp"

#include "change/bytes.hpp"

namespace rowtide::sqlite {

std::string TableState::encode() const {
  std::string bytes;
  for (const std::uint64_t number : {layout, shape, entries}) put_int(bytes, number);
  for (const std::int64_t number : {generation, schema_version, sequence}) put_int(bytes, number);
  for (const bool flag : {keyed_by_rowid, twins_possible, has_unchecked, unloaded.has_value()})
    put_int(bytes, std::uint8_t{flag});
  if (unloaded) {
    put_sized(bytes, unloaded->first);
    put_sized(bytes, unloaded->last.value_or(""));
  }
  for (const auto& [name, column] : columns) {
    put_sized(bytes, name);
    put_sized(bytes, column.signature);
    put_int(bytes, column.evidence);
  }
  return bytes;
}

TableState TableState::decode(std::string_view bytes) {
  TableState state;
  if (bytes.empty()) return state;
  ByteReader reader(bytes);
  for (auto* number : {&state.layout, &state.shape, &state.entries}) *number = reader.take_int<std::uint64_t>();
  for (auto* number : {&state.generation, &state.schema_version, &state.sequence})
    *number = reader.take_int<std::int64_t>();
  state.keyed_by_rowid = reader.take_flag();
  state.twins_possible = reader.take_flag();
  state.has_unchecked = reader.take_flag();
  if (reader.take_flag()) state.unloaded = {std::string(reader.take_sized()), std::string(reader.take_sized())};
  while (!reader.done()) {
    ColumnState& column = state.columns[std::string(reader.take_sized())];
    column = {std::string(reader.take_sized()), reader.take_int<ColumnTyper::Evidence>()};
  }
  return state;
}

}  // namespace rowtide::sqlite

#include "sources/sqlite/key_check.hpp"

#include <algorithm>

#include "change/bytes.hpp"
#include "change/converter.hpp"
#include "change/hash.hpp"
#include "sources/sqlite/differ.hpp"

namespace rowtide::sqlite {

bool keys_collide(Ledger& ledger, TrackedTable& table, SourceFile& file) {
  if (table.key_is_rowid()) return false;
  const Relation& relation = *table.relation();
  // Gives a row back if the converted key is taken, unless by an earlier sighting of the same row.
  Statement& claim = ledger.statement(
      "INSERT INTO keys VALUES (?1, ?2) ON CONFLICT DO UPDATE SET detail = NULL WHERE detail <> ?2 OR ?3 RETURNING "
      "detail");
  LedgerCursor cursor(ledger, rows_shelf(table));
  std::string converted;
  std::vector<Converter> converters;
  for (const std::size_t index : relation.key)
    converters.emplace_back(SqlType::from_column(relation.columns[index]), relation, relation.columns[index]);
  bool collide = false;
  for (cursor.seek(""); !collide && cursor.peek() != nullptr; cursor.keep()) {
    file.yield();
    if (cursor.peek()->hash == withdrawn) continue;
    const std::string_view key = cursor.peek()->key;
    converted.clear();
    ByteReader reader(key);
    for (Converter& converter : converters) {
      const Value value = reader.take_value();
      put_value(converted, converter.convert(value).value_or(value));
    }
    claim.bind({Value::bytes(converted), Value::integer(static_cast<std::int64_t>(stable_hash(key))),
                Value::integer(table.state().twins_possible ? 0 : 1)});
    collide = claim.step() && claim.value(0).is_null();
    claim.reset();
  }
  ledger.statement("DELETE FROM keys").bind({}).step();
  return collide;
}

bool key_has_spellings(const Relation& relation) {
  return std::ranges::any_of(relation.key, [&](std::size_t index) {
    const Column& column = relation.columns[index];
    return column.type == Type::boolean || column.type == Type::date || column.type == Type::timestamptz ||
           column.type == Type::json || column.sql_type == time_type_name ||
           (column.type == Type::text && column.origin == ColumnOrigin::inferred);
  });
}

}  // namespace rowtide::sqlite

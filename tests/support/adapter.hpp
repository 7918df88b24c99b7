// Decoded events made by hand, and a plain reading of what the source adapter makes of them.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "rowtide/error.hpp"
#include "rowtide/pgoutput/adapter.hpp"

namespace rowtide::test::adapter {

using Values = std::vector<Value>;
using Lines = std::vector<std::string>;

inline RelationPtr table(const Lines& columns, std::vector<std::size_t> key = {}, bool full_identity = false) {
  Relation relation{.schema = "shop", .table = "orders", .key = std::move(key), .id = 7};
  relation.full_identity = full_identity;
  for (const std::string& name : columns) relation.columns.push_back({.name = name});
  return std::make_shared<const Relation>(std::move(relation));
}

inline Value number(std::int64_t value) { return Value::integer(value); }

/// A change that owns its values.
inline pgoutput::Change change(const RelationPtr& relation, Operation operation, const Values& old_values,
                               const Values& new_values, std::uint32_t xid = 0) {
  const auto storage = std::make_shared<RowBatch>();
  storage->add(relation, {operation, old_values, new_values});
  return {.relation = relation, .row = (*storage)[0], .xid = Xid{xid}, .storage = storage};
}

inline pgoutput::Change insert(const RelationPtr& relation, const Values& values, std::uint32_t xid = 0) {
  return change(relation, Operation::insert, {}, values, xid);
}

/// As `a=1 b=x`.
inline std::string show(const Fields& fields) {
  std::string text;
  for (const auto [name, value] : fields) {
    text += (text.empty() ? "" : " ") + std::string(name) + '=';
    if (value.has_bytes()) {
      text += value.as_bytes();
    } else {
      text += value.is_absent() ? "?" : std::to_string(value.bits());
    }
  }
  return text;
}

/// The key that an adapter gives one change.
inline std::string key_of(const pgoutput::Decoded& decoded, pgoutput::PrimaryKeyResolver resolver = {}) {
  pgoutput::SourceAdapter adapter({.primary_key_resolver = std::move(resolver)});
  return show(std::get<ChangeEvent>(adapter.normalize_many(std::span{&decoded, 1}).at(0)).primary_key());
}

/// The keys of an envelope's events.
inline Lines keys_in(const pgoutput::Normalized& result) {
  Lines keys;
  std::get<TransactionEnvelope>(result).for_each(
      [&](const ChangeEvent& event) { keys.push_back(show(event.primary_key())); });
  return keys;
}

inline auto fails_with(const std::string& words) { return testing::ThrowsMessage<Error>(testing::HasSubstr(words)); }

}  // namespace rowtide::test::adapter

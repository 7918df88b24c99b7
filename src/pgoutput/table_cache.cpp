#include "pgoutput/table_cache.hpp"

#include "change/fail.hpp"
#include "change/text.hpp"
#include "pgoutput/built_in.hpp"

namespace rowtide::pgoutput {

void TableCache::learn(const RelationMessage& message) {
  Table table = describe(message);
  if (block_ == Xid{}) {
    shared_[message.id] = std::move(table);
    return;
  }
  std::vector<Version>& versions = streamed_[block_][message.id];
  if (!versions.empty() && versions.back().sender == message.xid) versions.pop_back();
  versions.push_back({message.xid, std::move(table)});
}

void TableCache::learn(const TypeMessage& message) {
  if (!message.schema.empty()) return;
  // Only a domain goes by the name of a built-in type. Unlike a lookup, that still works after it has been dropped.
  const bool is_array = message.name.starts_with('_');
  for (const BuiltInType& known : built_in_types) {
    if (known.name == message.name.substr(is_array ? 1 : 0))
      types_[message.id] = {is_array ? known.array_id : known.id};
  }
}

void TableCache::open_block(const StreamStart& start) {
  if (start.first_segment) streamed_.erase(start.xid);
  block_ = start.xid;
}

void TableCache::commit(Xid xid) {
  const auto transaction = streamed_.extract(xid);
  if (transaction.empty()) return;
  for (auto& [id, versions] : transaction.mapped()) {
    if (!versions.empty()) shared_[id] = std::move(versions.back().table);
  }
}

void TableCache::abort(Xid xid, Xid subxid) {
  if (subxid == xid) streamed_.erase(xid);
  const auto transaction = streamed_.find(xid);
  if (transaction == streamed_.end()) return;
  for (auto& [id, versions] : transaction->second) {
    std::erase_if(versions, [&](const Version& version) { return version.sender == subxid; });
  }
}

const Table& TableCache::at(Oid id) const {
  if (const auto transaction = streamed_.find(block_); transaction != streamed_.end()) {
    const auto own = transaction->second.find(id);
    if (own != transaction->second.end() && !own->second.empty()) return own->second.back().table;
  }
  const auto found = shared_.find(id);
  if (found == shared_.end()) fail(ErrorKind::malformed, "a change names the relation {}, which was never sent", id);
  return found->second;
}

Table TableCache::describe(const RelationMessage& message) {
  Relation relation{.schema = message.schema.empty() ? "pg_catalog" : clean_text(message.schema),
                    .table = clean_text(message.name),
                    .id = message.id,
                    .full_identity = message.identity == ReplicaIdentity::full};
  const TypeLookup lookup = [this](Oid type) { return facts_of(type); };
  std::vector<Table::Field> fields;
  for (const RelationColumn& column : message.columns) {
    const ValueReader reader(column.type, lookup);
    if (column.is_key && !relation.full_identity) relation.key.push_back(fields.size());
    fields.push_back({reader, column.is_key});
    relation.columns.push_back({.name = clean_text(column.name),
                                .type = reader.type(),
                                .origin = ColumnOrigin::exact,
                                .element = reader.element()});
  }
  return {std::make_shared<const Relation>(std::move(relation)), std::move(fields)};
}

std::optional<TypeFacts> TableCache::facts_of(Oid type) {
  if (const auto known = types_.find(type); known != types_.end()) return known->second;
  // A miss is not remembered: the type may come from a streamed transaction that has yet to commit.
  const std::optional<TypeFacts> facts = lookup_ ? lookup_(type) : std::nullopt;
  if (facts) types_.emplace(type, *facts);
  return facts;
}

}  // namespace rowtide::pgoutput

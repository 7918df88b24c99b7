#include "rowtide/pgoutput/resolver.hpp"

namespace rowtide::pgoutput {

ReplicaIdentityResolver& ReplicaIdentityResolver::add(std::uint32_t relation_id, KeyColumns columns) {
  by_id_[relation_id] = std::move(columns);
  return *this;
}

ReplicaIdentityResolver& ReplicaIdentityResolver::add(std::string schema, std::string table, KeyColumns columns) {
  by_schema_and_table_[{std::move(schema), std::move(table)}] = std::move(columns);
  return *this;
}

ReplicaIdentityResolver& ReplicaIdentityResolver::add(std::string qualified_name, KeyColumns columns) {
  by_qualified_name_[std::move(qualified_name)] = std::move(columns);
  return *this;
}

std::optional<KeyColumns> ReplicaIdentityResolver::operator()(const Relation& relation) const {
  if (const auto found = by_id_.find(relation.id); found != by_id_.end()) return found->second;
  const std::pair names{relation.schema, relation.table};
  if (const auto found = by_schema_and_table_.find(names); found != by_schema_and_table_.end()) return found->second;
  const std::string name = relation.schema + '.' + relation.table;
  if (const auto found = by_qualified_name_.find(name); found != by_qualified_name_.end()) return found->second;
  return std::nullopt;
}

}  // namespace rowtide::pgoutput

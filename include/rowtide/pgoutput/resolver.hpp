/// \file
/// Telling the source adapter which columns identify a row.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rowtide/relation.hpp"

namespace rowtide::pgoutput {

/// The names of a key's columns, in order.
using KeyColumns = std::vector<std::string>;

/// Gives a table's key. An empty list says that it has none; no answer leaves it to the event and its relation.
/// The adapter asks once for each Relation object.
using PrimaryKeyResolver = std::function<std::optional<KeyColumns>(const Relation&)>;

/// A PrimaryKeyResolver that looks tables up: first by id, then by schema and table, then by qualified name.
class ReplicaIdentityResolver {
 public:
  /// Sets the key of the table with that object id.
  ReplicaIdentityResolver& add(std::uint32_t relation_id, KeyColumns columns);
  /// Sets the key of the table with that schema and name.
  ReplicaIdentityResolver& add(std::string schema, std::string table, KeyColumns columns);
  /// Sets the key of the table named `schema.table`, written with no quotes.
  ReplicaIdentityResolver& add(std::string qualified_name, KeyColumns columns);

  /// The key that was set for `relation`, if any.
  std::optional<KeyColumns> operator()(const Relation& relation) const;

 private:
  std::map<std::uint32_t, KeyColumns> by_id_;
  std::map<std::pair<std::string, std::string>, KeyColumns> by_schema_and_table_;
  std::map<std::string, KeyColumns> by_qualified_name_;
};

}  // namespace rowtide::pgoutput

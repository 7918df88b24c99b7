// What a stream has said about its relations and types.
#pragma once

#include <unordered_map>
#include <vector>

#include "rowtide/pgoutput/messages.hpp"
#include "rowtide/pgoutput/types.hpp"
#include "rowtide/relation.hpp"

namespace rowtide::pgoutput {

struct Table {
  struct Field {
    ValueReader reader;
    bool is_key = false;
  };

  RelationPtr relation;
  std::vector<Field> fields;
};

/// A streamed transaction may alter a table and then abort, so its relations stay its own until it commits.
class TableCache {
 public:
  explicit TableCache(TypeLookup lookup) : lookup_(std::move(lookup)) {}

  void learn(const RelationMessage& message);
  void learn(const TypeMessage& message);

  void open_block(const StreamStart& start);
  void close_block() { block_ = {}; }
  void commit(Xid xid);
  /// `subxid` is `xid` for the whole transaction.
  void abort(Xid xid, Xid subxid);

  /// Valid until the cache changes. Throws an Error of the kind `malformed` if no Relation message has had that id.
  [[nodiscard]] const Table& at(Oid id) const;

 private:
  struct Version {
    Xid sender;
    Table table;
  };
  /// Oldest first: when a subtransaction aborts, the version before its own holds again.
  using Versions = std::unordered_map<Oid, std::vector<Version>>;

  Table describe(const RelationMessage& message);
  std::optional<TypeFacts> facts_of(Oid type);

  TypeLookup lookup_;
  std::unordered_map<Oid, TypeFacts> types_;
  std::unordered_map<Oid, Table> shared_;
  std::unordered_map<Xid, Versions> streamed_;
  Xid block_{};
};

}  // namespace rowtide::pgoutput

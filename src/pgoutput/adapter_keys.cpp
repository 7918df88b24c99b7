#include "pgoutput/adapter_keys.hpp"

#include "change/fail.hpp"
#include "change/key_row.hpp"

namespace rowtide::pgoutput {
namespace {

[[noreturn]] void fail_for_lack_of(std::string_view column, const Relation& relation) {
  fail(ErrorKind::failed, "a change to {}.{} lacks the key column {}. Correct the key or the table's replica identity",
       relation.schema, relation.table, column);
}

std::vector<std::size_t> indexes_of(const KeyColumns& names, const Relation& relation) {
  std::vector<std::size_t> key;
  for (const std::string& name : names) {
    const auto index = relation.find(name);
    if (!index) fail_for_lack_of(name, relation);
    key.push_back(*index);
  }
  return key;
}

void require_values(const std::vector<std::size_t>& key, const Change& change) {
  if (change.row.operation == Operation::truncate) return;
  const Row row = key_row(*change.relation, change.row);
  for (const std::size_t index : key) {
    if (index >= row.size() || row[index].is_absent()) {
      fail_for_lack_of(change.relation->columns[index].name, *change.relation);
    }
  }
}

}  // namespace

const RelationPtr& KeyChooser::keyed_relation(const Change& change) {
  if (change.row.operation == Operation::message) return change.relation;
  Known& known = recall(change.relation);
  const std::vector<std::size_t>& key = choose(change, known);
  require_values(key, change);
  if (key == change.relation->key) return change.relation;
  for (const RelationPtr& copy : known.copies) {
    if (copy->key == key) return copy;
  }
  const auto copy = std::make_shared<Relation>(*change.relation);
  copy->key = key;
  return known.copies.emplace_back(copy);
}

KeyChooser::Known& KeyChooser::recall(const RelationPtr& relation) {
  if (const auto found = known_.find(relation.get()); found != known_.end()) return found->second;
  // The server describes a table again and again, so those that nobody else holds any more have to go.
  if (known_.size() >= sweep_at_) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.relation.use_count() == 1; });
    sweep_at_ = 2 * known_.size();
  }
  Known known;
  known.relation = relation;
  if (resolver_) known.resolved = resolver_(*relation);
  return known_[relation.get()] = std::move(known);
}

const std::vector<std::size_t>& KeyChooser::choose(const Change& change, Known& known) {
  if (has_old_key(*change.relation, change.row)) {
    own_key_.clear();
    for (std::size_t index = 0; index < change.row.old_values.size(); ++index) {
      if (!change.row.old_values[index].is_absent()) own_key_.push_back(index);
    }
    require_values(change.relation->key, change);
    return own_key_;
  }
  if (!known.resolved && !change.key_columns.empty()) {
    own_key_ = indexes_of(change.key_columns, *change.relation);
    return own_key_;
  }
  if (!known.usual_key) known.usual_key = usual_key(known);
  return *known.usual_key;
}

std::vector<std::size_t> KeyChooser::usual_key(const Known& known) const {
  const Relation& relation = *known.relation;
  if (known.resolved) return indexes_of(*known.resolved, relation);
  std::vector<std::size_t> key = relation.key;
  if (key.empty() && !resolver_) {
    if (const auto id = relation.find("id")) key.push_back(*id);
  }
  return key;
}

}  // namespace rowtide::pgoutput

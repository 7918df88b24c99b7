#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "rowtide/pgoutput/decoder.hpp"
#include "rowtide/pgoutput/resolver.hpp"

namespace rowtide::pgoutput {

/// Chooses each change's primary key.
class KeyChooser {
 public:
  explicit KeyChooser(PrimaryKeyResolver resolver) : resolver_(std::move(resolver)) {}

  /// The change's own relation if that has the chosen key, or else a copy that does: the same one each time.
  /// Valid until the next call. Throws if the row lacks a column of the key.
  const RelationPtr& keyed_relation(const Change& change);

 private:
  struct Known {
    /// Keeps the address from being used again while it is a key of `known_`.
    RelationPtr relation;
    std::optional<KeyColumns> resolved;
    /// The key of a change that brings none of its own; worked out when first needed.
    std::optional<std::vector<std::size_t>> usual_key;
    std::vector<RelationPtr> copies;
  };

  Known& recall(const RelationPtr& relation);
  const std::vector<std::size_t>& choose(const Change& change, Known& known);
  [[nodiscard]] std::vector<std::size_t> usual_key(const Known& known) const;

  PrimaryKeyResolver resolver_;
  std::unordered_map<const Relation*, Known> known_;
  std::size_t sweep_at_ = 0;
  std::vector<std::size_t> own_key_;
};

}  // namespace rowtide::pgoutput

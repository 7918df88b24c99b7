#pragma once

#include <functional>
#include <unordered_set>

#include "sources/sqlite/identity.hpp"
#include "sources/sqlite/pages/page_map.hpp"
#include "sources/sqlite/pages/page_reader.hpp"
#include "sources/sqlite/ranges.hpp"

namespace rowtide::sqlite {

/// One table's b-tree.
struct Tree {
  PageNumber root = 0;
  /// A hash of the table's definition, which says what its bytes mean.
  std::uint64_t definition = 0;
  bool has_rowids = true;
};

/// What one pass's walks share.
struct Walk {
  PageReader& reader;
  PageMap& map;
  /// The pages that have changed, and all above them in the map.
  const std::unordered_set<PageNumber>& touched;
  /// Called before each page is read. It may throw.
  std::function<void()> yield;
};

/// Brings the map of one tree up to date, and returns the ranges in which rows may differ from what the map stood for.
///
/// The leaves divide all keys among them. A subtree whose bytes are the same, between the same two keys, therefore has
/// the same rows; every other leaf's share of the keys is returned, which covers rows that have gone too.
/// Throws `malformed` if a page is not understood, and the map of the tree is then to be released.
Ranges walk_tree(const Walk& walk, const Tree& tree, const IdentityCodec& codec);

}  // namespace rowtide::sqlite

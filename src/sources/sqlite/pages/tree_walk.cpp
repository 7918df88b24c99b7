#include "sources/sqlite/pages/tree_walk.hpp"

#include <array>
#include <bit>

#include "change/bytes.hpp"
#include "change/hash.hpp"
#include "sources/sqlite/pages/btree_page.hpp"

namespace rowtide::sqlite {
namespace {

/// As in SQLite, which calls a deeper tree corrupt.
constexpr int deepest_tree = 20;
constexpr std::size_t longest_key_record = 32 * kibibyte;

std::uint64_t combine(std::uint64_t one, std::uint64_t other, std::uint64_t seed) {
  const auto bytes = std::bit_cast<std::array<char, 2 * sizeof(std::uint64_t)>>(std::array{one, other});
  return stable_hash({bytes.data(), bytes.size()}, seed);
}

/// A cell of an interior page, or with no cell, an end of the table.
struct Bound {
  const Cell* cell = nullptr;
  /// Where the cell is a row, of all of it: a change to the row then reaches the leaves on both sides.
  std::uint64_t hash = 0;
};

class TreeWalker {
 public:
  TreeWalker(const Walk& walk, const Tree& tree, const IdentityCodec& codec)
      : walk_(walk), tree_(tree), codec_(codec), pages_left_(walk.reader.get_page_count()) {}

  Ranges run() {
    visit(tree_.root, tree_.root, {}, {}, 1);
    return keys_understood_ ? std::move(ranges_) : Ranges::everything();
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than deepest_tree.
  void visit(PageNumber number, PageNumber parent, const Bound& low, const Bound& high, int depth) {
    const std::uint64_t place = combine(low.hash, high.hash, tree_.definition) | 1U;
    if (const PageMap::Entry known = walk_.map.at(number); known.place == place && !walk_.touched.contains(number)) {
      return walk_.map.set(number, {known.hash, place, parent});
    }
    const std::string bytes(read(number));
    const BtreePage page(bytes);
    if (depth > deepest_tree || page.has_rowids() != tree_.has_rowids)
      throw Error(ErrorKind::malformed, "the page is out of place");
    walk_.map.set(number, {stable_hash(bytes), place, parent});

    std::vector<PageNumber> children;
    if (page.is_leaf()) {
      for (std::size_t index = 0; index < page.size(); ++index) map_chain(page.cell(index), number, children);
      add_range(low, high);
      return walk_.map.set_children(number, std::move(children));
    }
    // Each cell is the high bound of one child, and stays in place as the low bound of the next.
    std::array<Cell, 2> cells;
    Bound left = low;
    for (std::size_t index = 0; index < page.size(); ++index) {
      const Cell& cell = cells.at(index % 2) = page.cell(index);
      const Bound right{&cell, stable_hash(cell.local, combine(static_cast<std::uint64_t>(cell.rowid),
                                                               map_chain(cell, number, children), 0))};
      visit(children.emplace_back(cell.child), number, left, right, depth + 1);
      left = right;
    }
    visit(children.emplace_back(page.last_child()), number, left, high, depth + 1);
    walk_.map.set_children(number, std::move(children));
  }

  std::string_view read(PageNumber number) {
    if (pages_left_-- == 0) throw Error(ErrorKind::malformed, "pages refer to each other in a circle");
    walk_.yield();
    return walk_.reader.read(number);
  }

  /// Enters a cell's overflow pages in the map, and returns a hash of them.
  std::uint64_t map_chain(const Cell& cell, PageNumber owner, std::vector<PageNumber>& children) {
    std::uint64_t hash = 0;
    PageNumber number = cell.overflow;
    for (std::uint64_t done = 0; done < cell.overflow_bytes;) {
      const std::string_view bytes = read(number);
      const PageMap::Entry entry{.hash = stable_hash(bytes), .parent = owner};
      walk_.map.set(number, entry);
      walk_.map.set_children(children.emplace_back(number), {});
      hash = combine(hash, entry.hash, 0);
      const OverflowPage page(bytes);
      done += page.content.size();
      number = page.next;
    }
    return hash;
  }

  void add_range(const Bound& low, const Bound& high) {
    if (!keys_understood_) return;
    // Most changed leaves follow another, which spares reading their low key.
    const bool continues = !ranges_.empty() && low.hash == last_high_;
    Range range{.first = low.cell == nullptr || continues ? "" : identity_of(*low.cell)};
    if (high.cell != nullptr) range.last = identity_of(*high.cell);
    last_high_ = high.hash;
    if (continues) range.first = ranges_.back().last.value_or("");
    keys_understood_ = keys_understood_ && range.reaches(range.first);
    ranges_.add(std::move(range));
  }

  std::string identity_of(const Cell& cell) {
    std::string record(cell.local);
    for (PageNumber number = cell.overflow;
         record.size() < std::min(cell.local.size() + cell.overflow_bytes, longest_key_record);) {
      const OverflowPage page(walk_.reader.read(number));
      record += page.content;
      number = page.next;
    }
    auto identity = codec_.encode_stored(tree_.has_rowids ? std::vector{Value::integer(cell.rowid)}
                                                          : leading_values(record, codec_.width()));
    keys_understood_ = keys_understood_ && identity;
    return std::move(identity).value_or("");
  }

  const Walk& walk_;
  const Tree& tree_;
  const IdentityCodec& codec_;
  PageNumber pages_left_;
  Ranges ranges_;
  std::uint64_t last_high_ = 0;
  /// If not, the map still shows whether the table has changed, but not where.
  bool keys_understood_ = true;
};

}  // namespace

Ranges walk_tree(const Walk& walk, const Tree& tree, const IdentityCodec& codec) {
  return TreeWalker(walk, tree, codec).run();
}

}  // namespace rowtide::sqlite

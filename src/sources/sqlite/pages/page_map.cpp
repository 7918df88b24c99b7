#include "sources/sqlite/pages/page_map.hpp"

#include <algorithm>
#include <utility>

#include "change/bytes.hpp"

namespace rowtide::sqlite {
namespace {

/// About a kilobyte, like the ledger's other pages.
constexpr PageNumber chunk_entries = 48;

Shelf map_shelf() { return Ledger::shelf("page map"); }

}  // namespace

PageMap::PageMap(Ledger& ledger) : ledger_(ledger) {
  ledger.for_each(map_shelf(), [this](std::string_view key, std::string_view bytes) {
    auto page = ByteReader(key).take_int<PageNumber>() * chunk_entries;
    entries_.resize(page + chunk_entries);
    for (ByteReader reader(bytes); !reader.done(); ++page) {
      const Entry& entry = entries_.at(page) = {reader.take_int<std::uint64_t>(), reader.take_int<std::uint64_t>(),
                                                reader.take_int<PageNumber>()};
      if (entry.parent == 0) continue;
      if (entry.parent == page) {
        roots_.insert(page);
      } else {
        children_[entry.parent].push_back(page);
      }
    }
  });
}

void PageMap::set(PageNumber page, const Entry& entry) {
  if (at(page) == entry) return;
  if (page >= entries_.size()) entries_.resize((std::size_t{page} / chunk_entries + 1) * chunk_entries);
  if (entries_[page].parent == page) roots_.erase(page);
  if (entry.parent == page) roots_.insert(page);
  entries_[page] = entry;
  changed_chunks_.insert(page / chunk_entries);
}

void PageMap::set_children(PageNumber page, std::vector<PageNumber> children) {
  std::ranges::sort(children);
  if (auto earlier = children_.extract(page)) {
    for (const PageNumber child : earlier.mapped()) {
      if (!std::ranges::binary_search(children, child)) disowned_.emplace_back(child, page);
    }
  }
  if (!children.empty()) children_[page] = std::move(children);
}

void PageMap::release(PageNumber page) {
  for (std::vector<PageNumber> left{page}; !left.empty();) {
    const PageNumber next = left.back();
    left.pop_back();
    set(next, {});
    const auto children = children_.extract(next);
    if (children)
      std::ranges::copy_if(children.mapped(), std::back_inserter(left),
                           [&](PageNumber child) { return at(child).parent == next; });
  }
}

void PageMap::release_tree(PageNumber root) {
  const auto is_in_another = [&](PageNumber page) {
    // Far more steps than a tree has levels mean a circle.
    for (int steps = 0; steps < 64 && page != root && page != 0; ++steps, page = at(page).parent) {
      if (at(page).parent == page) return true;
    }
    return false;
  };
  for (PageNumber page = 1; page < end(); ++page) {
    if (at(page).parent == 0 || is_in_another(page)) continue;
    set(page, {});
    children_.erase(page);
  }
}

void PageMap::save() {
  for (const auto& [child, parent] : std::exchange(disowned_, {})) {
    if (at(child).parent == parent) release(child);
  }
  for (const PageNumber chunk : std::exchange(changed_chunks_, {})) {
    std::string key;
    put_int(key, chunk);
    std::string bytes;
    for (const Entry& entry : std::span{entries_}.subspan(std::size_t{chunk} * chunk_entries, chunk_entries)) {
      put_int(bytes, entry.hash);
      put_int(bytes, entry.place);
      put_int(bytes, entry.parent);
    }
    ledger_.put(map_shelf(), key, bytes);
  }
}

}  // namespace rowtide::sqlite

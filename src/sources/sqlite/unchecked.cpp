#include "sources/sqlite/unchecked.hpp"

#include <utility>

namespace rowtide::sqlite {
namespace {

/// Each range is a page: its first identity is the key, and its last follows a mark. The mark alone has no end.
constexpr char mark = '-';

Shelf shelf_of(const TrackedTable& table) { return Ledger::shelf("unchecked in " + table.name()); }

Range decode(std::string_view key, std::string_view bytes) {
  return {std::string(key), bytes.size() > 1 ? std::optional<std::string>{bytes.substr(1)} : std::nullopt};
}

}  // namespace

void put_off(Ledger& ledger, TrackedTable& table, const Ranges& ranges) {
  for (const Range& range : ranges) {
    table.state().has_unchecked = true;
    const std::string earlier = ledger.get(shelf_of(table), range.first);
    const Range known = decode(range.first, earlier);
    const bool is_covered = !earlier.empty() && (range.last ? known.reaches(*range.last) : !known.last);
    if (!is_covered) ledger.put(shelf_of(table), range.first, mark + range.last.value_or(""));
  }
}

Ranges take_up(Ledger& ledger, TrackedTable& table) {
  Ranges ranges;
  if (!std::exchange(table.state().has_unchecked, false)) return ranges;
  ledger.for_each(shelf_of(table),
                  [&](std::string_view key, std::string_view bytes) { ranges.add(decode(key, bytes)); });
  ledger.clear(shelf_of(table));
  return ranges;
}

}  // namespace rowtide::sqlite

#include "sources/sqlite/ranges.hpp"

#include <algorithm>
#include <utility>

namespace rowtide::sqlite {

Ranges Ranges::everything() {
  Ranges all;
  all.add({});
  return all;
}

void Ranges::add(Range range) {
  if (empty() || !back().reaches(range.first)) return ranges_.push_back(std::move(range));
  if (!range.last || !back().reaches(*range.last)) ranges_.back().last = std::move(range.last);
}

void Ranges::merge(const Ranges& other) {
  std::vector<Range> both;
  std::ranges::merge(std::exchange(ranges_, {}), other.ranges_, std::back_inserter(both), {}, &Range::first,
                     &Range::first);
  for (Range& range : both) add(std::move(range));
}

}  // namespace rowtide::sqlite

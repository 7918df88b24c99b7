#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rowtide::sqlite {

/// Identities from `first` to `last`, both included.
struct Range {
  /// Empty is before every identity.
  std::string first;
  /// Nothing is after every identity.
  std::optional<std::string> last;

  [[nodiscard]] bool reaches(std::string_view identity) const { return !last || identity <= *last; }
};

/// Ranges in rising order, none of which overlap.
class Ranges {
 public:
  static Ranges everything();

  /// `range` must not start before the last one does.
  void add(Range range);
  void merge(const Ranges& other);

  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] bool is_everything() const { return !empty() && back().first.empty() && !back().last; }
  [[nodiscard]] const Range& back() const { return ranges_.back(); }
  [[nodiscard]] auto begin() const { return ranges_.begin(); }
  [[nodiscard]] auto end() const { return ranges_.end(); }

 private:
  std::vector<Range> ranges_;
};

}  // namespace rowtide::sqlite

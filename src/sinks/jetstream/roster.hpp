#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/plan.hpp"

namespace rowtide::jetstream {

/// The tables that a publisher has sent. It cannot see a worker's target, and so has to foresee when that will need an
/// image.
class Roster {
 public:
  struct Entry {
    std::uint64_t rules = 0;
    std::vector<std::string> key;
    /// By column: its type, or nothing while that is undecided.
    std::map<std::string, std::string> types;
    /// An image is to follow.
    bool is_due = false;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  /// What is stored: the roster, and the source's own memo, whose place it takes.
  struct Memo {
    std::map<std::string, Entry> tables;
    std::uint64_t asks_up_to = 0;
    std::optional<std::string> of_source;
  };

  Roster(const Plan& plan, const std::optional<std::string>& memo);

  [[nodiscard]] bool has(const Relation& relation) const;
  [[nodiscard]] bool needs_image(const RelationPtr& relation);
  void note_sent(const RelationPtr& relation, bool as_image);
  void make_due(const std::set<std::string>& tables);
  void make_all_due();
  /// Removes and returns the tables that the source has not spoken of in this run.
  std::vector<std::string> take_unseen();

  [[nodiscard]] std::uint64_t asks_up_to() const { return memo_.asks_up_to; }
  void note_asks(std::uint64_t up_to);
  [[nodiscard]] const std::optional<std::string>& source_memo() const { return memo_.of_source; }
  /// Nothing if it is as it was at the last call.
  std::optional<std::string> take_memo(const std::optional<std::string>& of_source);

 private:
  [[nodiscard]] Entry describe(const Relation& relation) const;

  const Plan& plan_;
  Memo memo_;
  bool changed_ = false;
  /// The tables of this run, each with the relation that is known to need no image, if any.
  std::map<std::string, RelationPtr> seen_;
};

}  // namespace rowtide::jetstream

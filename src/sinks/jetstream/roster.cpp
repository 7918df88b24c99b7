#include "sinks/jetstream/roster.hpp"

#include <algorithm>
#include <utility>

#include "change/converter.hpp"
#include "change/relation_json.hpp"
#include "feed/commit.hpp"

namespace rowtide::jetstream {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Roster::Entry, rules, key, types, is_due)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Roster::Memo, tables, asks_up_to, of_source)

Roster::Roster(const Plan& plan, const std::optional<std::string>& memo)
    : plan_(plan), memo_(memo ? nlohmann::json::parse(*memo).get<Memo>() : Memo{}) {}

bool Roster::has(const Relation& relation) const { return memo_.tables.contains(feed::name_of(relation)); }

bool Roster::needs_image(const RelationPtr& relation) {
  const std::string name = feed::name_of(*relation);
  RelationPtr& in_step = seen_[name];
  const auto found = memo_.tables.find(name);
  if (found == memo_.tables.end() || found->second.is_due) return true;
  if (in_step == relation) return false;

  const Entry& earlier = found->second;
  const Entry present = describe(*relation);
  const auto calls_for_image = [&](const auto& column) {
    const auto known = earlier.types.find(column.first);
    // Another instance may have added the column first, and the target then does not know what these rows have in it.
    if (known == earlier.types.end()) return !plan_.instance.empty();
    // Only the source knows how each value was spelled.
    return column.second == "text" && !known->second.empty() && known->second != "text";
  };
  if (present.rules != earlier.rules || std::ranges::any_of(present.types, calls_for_image)) return true;
  // A PostgreSQL source tells a renamed key from a new one by itself.
  if (relation->id == 0 && present.key != earlier.key) return true;
  in_step = relation;
  return false;
}

void Roster::note_sent(const RelationPtr& relation, bool as_image) {
  const std::string name = feed::name_of(*relation);
  Entry& entry = memo_.tables[name];
  seen_.try_emplace(name);
  Entry present = describe(*relation);
  present.is_due = entry.is_due && !as_image;
  changed_ = changed_ || present != entry;
  entry = std::move(present);
}

void Roster::make_due(const std::set<std::string>& tables) {
  for (const std::string& name : tables) memo_.tables[name].is_due = changed_ = true;
}

void Roster::make_all_due() {
  for (auto& [name, entry] : memo_.tables) entry.is_due = changed_ = true;
}

std::vector<std::string> Roster::take_unseen() {
  std::vector<std::string> unseen;
  for (const auto& [name, entry] : memo_.tables) {
    if (!seen_.contains(name)) unseen.push_back(name);
  }
  for (const std::string& name : unseen) changed_ = memo_.tables.erase(name) != 0;
  return unseen;
}

void Roster::note_asks(std::uint64_t up_to) { changed_ = std::exchange(memo_.asks_up_to, up_to) != up_to || changed_; }

std::optional<std::string> Roster::take_memo(const std::optional<std::string>& of_source) {
  if (of_source) memo_.of_source = of_source;
  return std::exchange(changed_, false) || of_source ? std::optional{nlohmann::json(memo_).dump()} : std::nullopt;
}

Roster::Entry Roster::describe(const Relation& relation) const {
  Entry entry{.rules = plan_.rules_of(relation).fingerprint()};
  for (const std::size_t index : relation.key) entry.key.push_back(relation.columns[index].name);
  for (const Column& column : relation.columns) {
    const bool is_open = column.origin == ColumnOrigin::undecided || column.origin == ColumnOrigin::exact;
    entry.types[column.name] = is_open ? "" : postgres_type(column.type);
  }
  return entry;
}

}  // namespace rowtide::jetstream

#include "sources/postgres/tables.hpp"

#include <algorithm>

#include "observe/log.hpp"
#include "pipeline/exclusions.hpp"

namespace rowtide::pgsource {
namespace {

/// Removes the leaves whose changes are not streamed. Returns whether the publication still covers any of the table.
bool remove_unpublished_leaves(SourceTable& table, const Plan& plan) {
  std::erase_if(table.leaves,
                [&](const Leaf& leaf) { return !leaf.published || (plan.publication.empty() && !leaf.has_identity); });
  return !table.leaves.empty() || (!table.root_memberships.empty() && table.passes_identity_on);
}

}  // namespace

Tables::Tables(const Plan& plan, SinkTraits sink, const std::string& memo, EmptinessCheck is_empty)
    : plan_(plan), sink_(sink), is_empty_(std::move(is_empty)), tables_(decode_tables(memo)) {
  touch();
}

void Tables::update(SourceTables present, Lsn now, bool streaming) {
  std::set<Oid> found;
  std::set<std::string> names;
  for (auto& [id, table] : present) {
    // A table that has lost all of its followed partitions is now empty, not dropped.
    const auto earlier = tables_.find(id);
    const auto is_present = [&](const Leaf& leaf) { return table.find_leaf(leaf.id) != nullptr; };
    const bool is_emptied = earlier != tables_.end() && std::ranges::none_of(earlier->second.table.leaves, is_present);
    if (streaming && !remove_unpublished_leaves(table, plan_) && !is_emptied) continue;
    found.insert(id);
    names.insert(table.name());
    const auto [entry, is_new] = tables_.try_emplace(id, FollowedTable{.table = table, .due = "it is new"});
    FollowedTable& followed = entry->second;
    // The id may be that of a table which was followed earlier, under another name.
    if (is_new) projections_.erase(id);
    if (is_new || followed.table != table || followed.gone) followed.changed_at = now;
    update(followed, std::move(table), streaming);
  }
  std::erase_if(tables_, [&](auto& entry) {
    const FollowedTable& followed = entry.second;
    return !found.contains(entry.first) && (!followed.due.empty() || names.contains(followed.table.name()) ||
                                            !plan_.rules_of(followed.table.relation).enabled);
  });
  for (auto& [id, followed] : tables_) {
    if (found.contains(id) || std::exchange(followed.gone, true)) continue;
    followed.changed_at = now;
    log::info("{} was dropped or unpublished; what was delivered of it stays", followed.table.name());
  }
  touch();
}

void Tables::update(FollowedTable& followed, SourceTable present, bool streaming) {
  if (streaming) remove_unpublished_leaves(present, plan_);
  const TableRules& rules = plan_.rules_of(present.relation);
  check_rules(present.relation, rules, streaming);
  check_renamed_exclusions(plan_, followed.table.relation, present.relation);
  if (present.relation != followed.table.relation) {
    projections_.erase(present.relation.id);
    reshaped_.insert(present.relation.id);
  }
  if (present.name() != followed.table.name()) renamed_.insert(present.relation.id);
  followed.update(std::move(present), rules, sink_, is_empty_);
  const bool rules_changed = std::exchange(followed.rules, rules.fingerprint()) != rules.fingerprint();
  if (rules_changed && followed.due.empty() && plan_.copy_rows) followed.due = "its configuration has changed";
}

void Tables::advance(Lsn position) {
  if (next_expiry_ == Lsn{} || position < next_expiry_) return;
  std::erase_if(tables_, [&](const auto& entry) { return entry.second.gone && entry.second.changed_at <= position; });
  for (auto& [id, followed] : tables_) {
    if (followed.horizon && followed.horizon->end <= position) followed.horizon.reset();
    if (followed.repeats_until <= position) followed.repeats_until = {};
    if (followed.changed_at > position) continue;
    followed.changed_at = {};
    followed.former_names.clear();
    followed.attached_leaves.clear();
  }
  touch();
}

void Tables::start_over() {
  for (auto& [id, followed] : tables_) {
    followed = {.table = followed.table,
                .due = "it is new",
                .sent = followed.sent,
                .former_table_names = followed.former_table_names};
  }
  touch();
}

void Tables::mark_due(FollowedTable& followed, std::string reason) {
  if (followed.gone) {
    return log::once(log::Level::warning,
                     fmt::format("{}: its last changes may not be delivered, as {}", followed.table.name(), reason));
  }
  if (followed.due.empty()) followed.due = std::move(reason);
  any_due_ = changed_ = true;
}

void Tables::touch() {
  changed_ = true;
  any_due_ = false;
  barrier_ = next_expiry_ = {};
  roots_.clear();
  for (auto& [id, route] : routes_) route = {.input = route.input};
  for (const auto& [id, followed] : tables_) {
    any_due_ = any_due_ || !followed.due.empty();
    const Lsn settled = std::max(followed.repeats_until, followed.horizon ? followed.horizon->end : Lsn{});
    barrier_ = std::max(barrier_, settled);
    for (const Lsn expiry : {settled, followed.changed_at}) {
      if (expiry != Lsn{} && (next_expiry_ == Lsn{} || expiry < next_expiry_)) next_expiry_ = expiry;
    }
    // A table that is gone may have become a partition of one that is followed.
    const auto add_member = [&](Oid member) {
      if (!followed.gone || !roots_.contains(member)) roots_[member] = id;
    };
    add_member(id);
    std::ranges::for_each(followed.table.inner_partitions, add_member);
    std::ranges::for_each(followed.table.leaves, add_member, &Leaf::id);
  }
}

const std::shared_ptr<const Projection>& Tables::projection(const FollowedTable& followed) {
  const Relation& relation = followed.table.relation;
  std::shared_ptr<const Projection>& projection = projections_[relation.id];
  if (projection) return projection;
  const Relation shape = sink_.keeps_tables ? relation : without_generated(relation, relation);
  return projection = std::make_shared<const Projection>(shape, plan_.rules_of(relation));
}

Route* Tables::find_route(const RelationPtr& input) {
  const auto found = routes_.find(input->id);
  if (found == routes_.end() || found->second.input != input) return nullptr;
  return found->second.table != nullptr ? &found->second : &add_route(input);
}

Route& Tables::add_route(const RelationPtr& input) {
  return routes_[input->id] = {.input = input, .table = find_root(input->id)};
}

FollowedTable* Tables::find_root(Oid member) {
  const auto root = roots_.find(member);
  return root != roots_.end() ? &tables_.at(root->second) : nullptr;
}

std::optional<std::string> Tables::take_memo() {
  return std::exchange(changed_, false) ? std::optional{encode(tables_)} : std::nullopt;
}

}  // namespace rowtide::pgsource

#include "sources/postgres/follower.hpp"

#include "sources/postgres/slot.hpp"
#include "sources/postgres/source_catalog.hpp"

namespace rowtide::pgsource {
namespace {

using namespace std::chrono_literals;

constexpr auto refresh_interval = 500ms;
/// A large catalog is looked at less often, so that this takes a small share of the source's time.
constexpr int refresh_rest_factor = 30;

}  // namespace

Follower::Follower(const Plan& run_plan, pg::Connection& source, const std::filesystem::path& state_directory,
                   Sink& sink, const Position& stored)
    : plan(run_plan),
      connection(source),
      traits(sink.traits()),
      publication(source, plan, own_name(plan, state_directory)),
      tables(plan, traits, stored.memo.value_or(""), [&source](Oid table) { return is_heap_empty(source, table); }),
      delivery(sink),
      bookmark(Bookmark::decode(stored.text)),
      lookup(type_lookup(source)),
      exclusions_(plan, state_directory) {}

void Follower::check_exclusions(const SourceTables& source_tables) {
  std::vector<Relation> relations;
  for (const auto& [id, table] : source_tables) relations.push_back(table.relation);
  exclusions_.check(relations, find_column_names(connection, plan.other_tables.exclude_columns));
}

Horizon Follower::begin_snapshot(const std::vector<const SourceTable*>& locked_tables) {
  Horizon horizon = pgsource::begin_snapshot(connection, locked_tables, recent_commits_);
  // Every later snapshot shows these too. An id that stayed would look like a future one after 2^31 transactions.
  recent_commits_ = {};
  return horizon;
}

bool Follower::refresh(Clock::time_point moment) {
  if (catalog_read_at_ >= moment) return false;
  catalog_read_at_ = types_read_at_ = Clock::now();
  begin_snapshot({});
  const std::string version = catalog_fingerprint(connection);
  const bool changed = std::exchange(catalog_version_, version) != version || publication.is_unsettled();
  if (changed) types_version_ = types_fingerprint(connection);
  connection.execute("COMMIT");
  next_refresh_ = Clock::now() + std::clamp<Clock::duration>((Clock::now() - catalog_read_at_) * refresh_rest_factor,
                                                             refresh_interval, 4s);
  if (changed) {
    const SourceTables present = publication.reconcile();
    delivery.flush();
    tables.update(present, end_of_log(connection), true);
    check_exclusions(present);
  }
  ask_sink();
  return changed;
}

bool Follower::refresh_types(Clock::time_point moment) {
  if (types_read_at_ >= moment) return false;
  types_read_at_ = Clock::now();
  return types_fingerprint(connection) != types_version_ && refresh(moment);
}

void Follower::doubt_catalog() {
  catalog_version_.clear();
  catalog_read_at_ = types_read_at_ = next_refresh_ = {};
}

void Follower::ask_sink() {
  if (!traits.keeps_tables || !plan.copy_rows) return;
  for (auto& [id, followed] : tables.all()) {
    if (followed.due.empty() && !followed.gone &&
        delivery.sink().need(tables.projection(followed)->output) != Need::changes) {
      tables.mark_due(followed, "the target needs all of it");
    }
  }
}

void Follower::announce(const FollowedTable& followed, const RelationPtr& relation) {
  delivery.define(
      {.relation = relation, .coverage = Coverage::log, .keys_may_repeat = followed.repeats_until != Lsn{}});
  tables.reshaped().erase(relation->id);
}

bool Follower::may_commit() const {
  return !traits.keeps_tables || (!tables.any_due() && bookmark.stream >= tables.barrier());
}

void Follower::announce_tables(const std::set<Oid>& ids) {
  for (const Oid id : ids) {
    const auto found = tables.all().find(id);
    if (traits.keeps_tables && found != tables.all().end() && found->second.due.empty()) {
      announce(found->second, tables.projection(found->second)->output);
    }
  }
}

void Follower::commit(Durability durability) {
  announce_tables(std::exchange(tables.reshaped(), {}));
  tables.renamed().clear();
  delivery.commit(position(), durability);
}

Position Follower::position() { return {bookmark.encode(), tables.take_memo()}; }

}  // namespace rowtide::pgsource

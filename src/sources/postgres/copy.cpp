#include "sources/postgres/copy.hpp"

#include <algorithm>

#include "change/time_text.hpp"
#include "observe/log.hpp"
#include "observe/progress.hpp"
#include "sources/postgres/slot.hpp"
#include "sources/postgres/source_catalog.hpp"
#include "sources/postgres/table_reader.hpp"

namespace rowtide::pgsource {
namespace {

/// Stands for a load that has only to go on. Any other reason takes its place.
constexpr std::string_view interrupted = "its load was interrupted";

/// Works in the connection's open snapshot, and ends it.
class Copier {
 public:
  Copier(Follower& follower, Horizon horizon)
      : follower_(follower), tables_(follower.tables), sink_(follower.delivery.sink()), horizon_(std::move(horizon)) {}

  void copy(const std::vector<FollowedTable*>& due, Pieces pieces) {
    std::vector<FollowedTable*> loads;
    std::vector<FollowedTable*> images;
    const bool in_pieces = pieces == Pieces::allowed && follower_.traits.compares && !follower_.delivery.is_open();
    for (FollowedTable* followed : due) {
      if (followed->sent) log::info("{}: copying it again, as {}", followed->table.name(), followed->due);
      (in_pieces && (can_resume(*followed) || sink_.can_load(output(*followed))) ? loads : images).push_back(followed);
    }
    load_all(loads);
    follower_.bookmark.cursor = {};
    send_images(images);
    follower_.connection.execute("COMMIT");
    follower_.doubt_catalog();
  }

 private:
  const RelationPtr& output(const FollowedTable& followed) { return tables_.projection(followed)->output; }

  /// Rows that changed in between may be missed or come twice. Replaying the stream puts that right, given a key.
  bool can_resume(const FollowedTable& followed) {
    const SnapshotCursor& cursor = follower_.bookmark.cursor;
    const Leaf* leaf = followed.table.find_leaf(cursor.leaf);
    return followed.due == interrupted && leaf != nullptr && leaf->filenode == cursor.filenode &&
           followed.table.leaves.size() == cursor.leaf_count && follower_.bookmark.stream != Lsn{} &&
           !output(followed)->key.empty() && sink_.need(output(followed)) == Need::rest_of_load;
  }

  /// A former name that another table has taken is truncated by that table's own snapshot.
  [[nodiscard]] std::vector<TableName> get_unused_former_names(const FollowedTable& followed) const {
    std::set<TableName> names = followed.former_table_names;
    for (const auto& [id, other] : tables_.all()) {
      if (names.empty()) break;
      if (!other.gone) names.erase({other.table.relation.schema, other.table.relation.table});
    }
    return {names.begin(), names.end()};
  }

  void mark_copied(FollowedTable& followed) const {
    followed = {.table = followed.table, .rules = followed.rules, .sent = true, .newly_published = false};
    if (horizon_.end > follower_.bookmark.stream && follower_.bookmark.stream != Lsn{}) followed.horizon = horizon_;
    tables_.reshaped().erase(followed.table.relation.id);
  }

  /// The tables are stored once, as they will be. The bookmark then says how far that is true.
  void load_all(const std::vector<FollowedTable*>& loads) {
    const SnapshotCursor earlier = follower_.bookmark.cursor;
    for (FollowedTable* followed : loads) {
      const bool resumes = can_resume(*followed);
      mark_copied(*followed);
      followed->loading = true;
      if (!resumes) continue;
      followed->horizon.reset();
      followed->repeats_until = horizon_.end;
    }
    tables_.touch();
    for (FollowedTable* followed : loads)
      load(*followed, followed->repeats_until != Lsn{} ? earlier : SnapshotCursor{});
    for (FollowedTable* followed : loads) followed->loading = false;
    tables_.touch();
  }

  void load(const FollowedTable& followed, const SnapshotCursor& after) {
    const SourceTable& table = followed.table;
    const bool resumes = after.leaf != 0;
    if (resumes) log::info("{}: resuming after the row at {}", table.name(), after.ctid);
    SnapshotCursor& cursor = follower_.bookmark.cursor;
    cursor = {table.relation.id, table.leaves.size(), after.leaf, after.filenode, after.ctid};
    const std::unique_ptr<TableLoad> load = sink_.load({.relation = output(followed),
                                                        .coverage = resumes ? Coverage::changes : Coverage::image,
                                                        .keys_may_repeat = resumes},
                                                       follower_.position());
    read(followed, after, [&](const RowBatch& inserts, const Leaf& leaf, const std::string& row) {
      std::tie(cursor.leaf, cursor.filenode, cursor.ctid) = std::tie(leaf.id, leaf.filenode, row);
      load->write(inserts, follower_.position());
    });
    cursor = {.table = table.relation.id + 1};
    load->finish(follower_.position());
  }

  void read(const FollowedTable& followed, const SnapshotCursor& after, const auto& consume) {
    Progress progress(followed.table.name());
    read_table(follower_.connection, followed.table, *tables_.projection(followed), follower_.lookup, after,
               [&](const RowBatch& inserts, const Leaf& leaf, const std::string& row, std::optional<double> share) {
                 consume(inserts, leaf, row);
                 progress.advance(inserts.size(), share);
               });
    progress.finish();
  }

  void send_images(const std::vector<FollowedTable*>& images) {
    if (images.empty()) return;
    std::vector<TableHeader> headers;
    for (FollowedTable* followed : images) {
      headers.push_back({.relation = output(*followed),
                         .coverage = Coverage::image,
                         .replaces = std::exchange(followed->sent, true),
                         .former_names = get_unused_former_names(*followed)});
    }
    Delivery& delivery = follower_.delivery;
    // What a sink cannot take back after a crash, the next copy has to replace.
    if (!follower_.traits.rewinds) {
      tables_.touch();
      delivery.commit(follower_.position(), Durability::now);
    }
    delivery.enter({.commit_lsn = horizon_.end, .committed_at = now()});
    auto header = headers.begin();
    for (FollowedTable* followed : images) {
      delivery.define(*header++);
      read(*followed, {}, [&](const RowBatch& inserts, const Leaf&, const std::string&) { delivery.write(inserts); });
      mark_copied(*followed);
    }
    tables_.touch();
  }

  Follower& follower_;
  Tables& tables_;
  Sink& sink_;
  Horizon horizon_;
};

void copy_all(Follower& follower, const Horizon& horizon, bool streaming) {
  follower.tables.start_over();
  const SourceTables present = read_tables(follower.connection, follower.plan, follower.publication.name());
  follower.tables.update(present, {}, streaming);
  follower.check_exclusions(present);
  std::vector<const SourceTable*> tables;
  for (const auto& [id, followed] : follower.tables.all()) tables.push_back(&followed.table);
  const std::set<Oid> rewritten =
      streaming && follower.plan.copy_rows ? hold_tables(follower.connection, tables) : std::set<Oid>{};
  std::vector<FollowedTable*> due;
  for (auto& [id, followed] : follower.tables.all()) {
    // Rows that the user loaded have no value in the partition column, so no later change would find them.
    if (follower.plan.copy_rows ||
        (follower.traits.keeps_tables &&
         std::ranges::contains(followed.table.relation.columns, partition_column_number, &Column::number))) {
      // One that this snapshot cannot show stays due, for the next.
      if (std::ranges::none_of(followed.table.leaves, [&](const Leaf& leaf) { return rewritten.contains(leaf.id); }))
        due.push_back(&followed);
    } else {
      followed = {.table = followed.table, .rules = followed.rules, .sent = true, .newly_published = false};
      follower.tables.reshaped().insert(id);
    }
    followed.newly_published = false;
  }
  Copier(follower, horizon).copy(due, Pieces::allowed);
}

}  // namespace

void copy_from_slot(Follower& follower, const pgoutput::SlotStart& slot) {
  follower.bookmark = {.stream = slot.position, .last_transaction = {.commit_lsn = slot.position}};
  copy_all(follower, begin_slot_snapshot(follower.connection, slot), true);
}

void copy_without_slot(Follower& follower) {
  const SourceTables present = read_tables(follower.connection, follower.plan, follower.publication.name());
  std::vector<const SourceTable*> tables;
  for (const auto& [id, table] : present) tables.push_back(&table);
  begin_snapshot(follower.connection, tables, {});
  follower.bookmark = {};
  copy_all(follower, {.end = follower.connection.execute("SELECT pg_current_wal_insert_lsn()").front().lsn(0)}, false);
}

void copy_due(Follower& follower, Pieces pieces) {
  std::vector<FollowedTable*> due;
  std::vector<const SourceTable*> tables;
  std::vector<const SourceTable*> newly_published;
  for (auto& [id, followed] : follower.tables.all()) {
    // A consumer of events gets the changes up to the one that calls for the copy.
    const bool waits = !follower.traits.keeps_tables && followed.changed_at > follower.bookmark.stream;
    if (followed.due.empty() || waits) continue;
    due.push_back(&followed);
    tables.push_back(&followed.table);
    if (followed.newly_published) newly_published.push_back(&followed.table);
  }
  if (due.empty()) return;
  // A table that is due may have taken the name of a renamed one, whose copy must be renamed first.
  follower.announce_tables(follower.tables.renamed());
  wait_for_writers(follower.connection, newly_published);
  Horizon horizon = follower.begin_snapshot(tables);
  pg::Connection beside = connect(follower.plan);
  horizon.end = end_of_log(beside);
  SourceTables present = read_tables(follower.connection, follower.plan, follower.publication.name());
  // A table that was dropped or renamed after the last refresh waits for the next, which sees all tables at once.
  std::erase_if(due, [&](FollowedTable* followed) {
    const auto found = present.find(followed->table.relation.id);
    if (found == present.end() || found->second.name() != followed->table.name()) return true;
    follower.tables.update(*followed, found->second, true);
    return false;
  });
  follower.check_exclusions(present);
  Copier(follower, std::move(horizon)).copy(due, pieces);
}

void recall_loads(Follower& follower) {
  for (auto& [id, followed] : follower.tables.all()) {
    if (!std::exchange(followed.loading, false) || id < follower.bookmark.cursor.table) continue;
    followed = {
        .table = followed.table, .rules = followed.rules, .due = std::string(interrupted), .newly_published = false};
  }
  follower.tables.touch();
}

}  // namespace rowtide::pgsource

#include "sinks/postgres/postgres_sink.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "change/fail.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/beacon.hpp"
#include "sinks/postgres/guards.hpp"
#include "sinks/postgres/load.hpp"
#include "sinks/postgres/log/log_applier.hpp"
#include "sinks/postgres/migration.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/small_loads.hpp"
#include "sinks/postgres/staging.hpp"

namespace rowtide::postgres {
namespace {

class PostgresSink final : public Sink {
 public:
  PostgresSink(const Plan& plan, Metrics& metrics)
      : session_(plan, metrics), identity_(pg::database_identity(session_.connection)) {}
  PostgresSink(const PostgresSink&) = delete;
  PostgresSink& operator=(const PostgresSink&) = delete;

  ~PostgresSink() override {
    try {
      if (!session_.registry.pipeline().empty() && !session_.in_transaction()) note_changes();
    } catch (const std::exception& error) {
      log::debug("the times of the last changes were not stored: {}", error.what());
    }
  }

  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] SinkTraits traits() const override { return get_traits(session_.plan); }

  Position open(const std::string& source_identity, const std::filesystem::path& /*state_folder*/) override {
    Position position = session_.registry.open(source_identity);
    pg::Connection& connection = session_.connection;
    if (!session_.plan.quarantine_table.empty()) {
      connection.execute("BEGIN");
      if (const auto statement = session_.create_schema_statement(session_.plan.schema)) {
        lock_for_ddl(connection);
        connection.execute(*statement);
      }
      session_.quarantine.create(connection);
      connection.execute("COMMIT");
    }
    read_target();
    // Whatever made the target refuse them may have been put right since the last run.
    if (session_.plan.retries_quarantine) to_retry_ = session_.tables_in_quarantine;
    retries_at_open_ = session_.registry.retries().asked;
    return position;
  }

  Need need(const RelationPtr& relation) override {
    const std::string name = label(session_.plan, *relation);
    if (const auto known = in_step_.find(name); known != in_step_.end() && known->second == relation) {
      return Need::changes;
    }
    if (const RelationPtr waiting = small_loads_.waiting_as(name))
      return waiting == relation ? Need::changes : Need::everything;
    session_.metrics.count(name, {});
    if (const auto former = session_.recall_renamed(relation)) return need_of(*former);
    const Need need = need_of(session_.recall(relation));
    if (need == Need::changes) in_step_[name] = relation;
    return need;
  }

  bool can_load(const RelationPtr& relation) override {
    if (small_loads_.waiting_as(label(session_.plan, *relation))) small_loads_.land();
    if (session_.recall_renamed(relation)) return false;
    Table table = session_.recall(relation);
    return postgres::can_load(session_, table);
  }

  std::unique_ptr<TableLoad> load(const TableHeader& header, const Position& position) override {
    forget(label(session_.plan, *header.relation));
    return small_loads_.start(header, position);
  }

  // The server hears of a transaction only when there is work for it, so that a lone change takes one round trip.
  void begin() override { small_loads_.land(); }

  void define(const TableHeader& header) override {
    if (header.coverage == Coverage::log && log_.knows(header)) return;
    session_.begin();
    follow_rename(header.relation);
    if (header.coverage == Coverage::log) return define_log(header);
    log_.apply();
    staging_.finish(label(session_.plan, *header.relation));
    if (!staging_.can_reuse(header)) {
      Table table = look_again(header);
      const bool contested = belongs_to_others(session_, table);
      const bool fills = !contested && Fill::serves(session_, table, header);
      session_.shape(table, header.coverage);
      if (header.coverage == Coverage::image) discard_unindexable_load(session_, table);
      if (fills) return staging_.fill(std::move(table), header);
      staging_.add(std::move(table), contested);
    }
    staging_.open(header);
  }

  void enter(const Transaction& /*transaction*/) override { log_.between_transactions(); }

  void write(const RowBatch& batch) override {
    for (std::size_t first = 0, last = 0; first < batch.size(); first = last) {
      const RelationPtr& relation = batch.relation(first);
      while (last < batch.size() && batch.relation(last) == relation) ++last;
      if (!log_.knows(relation)) {
        staging_.write(batch, first, last);
        continue;
      }
      staging_.apply();
      for (std::size_t index = first; index < last; ++index) log_.write(relation, batch[index]);
    }
  }

  void commit(const Position& position, Durability durability) override {
    if (durability == Durability::now || session_.in_transaction() || !log_.commit_at_once(position)) {
      session_.begin();
      staging_.apply();
      log_.apply();
      session_.registry.commit(session_.connection, position, durability);
    }
    staging_.settle();
    for (const std::string& table : log_.settle()) in_step_.erase(table);
  }

  void abort() override {
    if (session_.in_transaction()) session_.connection.execute("ROLLBACK");
    staging_.reset();
    log_.reset();
    in_step_.clear();
    read_target();
  }

  void caught_up() override {
    if (session_.plan.follows || session_.plan.copy_rows) return;
    if (const std::vector<std::string> tables = session_.get_tables_needing_resync(); !tables.empty()) {
      fail(ErrorKind::failed, "not every table is current: the target lacks rows of {}. Run once without --no-copy",
           fmt::join(tables, ", "));
    }
  }

  void check(std::chrono::milliseconds lag) override {
    beacon_.signal(session_.connection, session_.registry.pipeline(), lag);
    session_.registry.check_position();
    session_.verify_catalog();
    note_changes();
    attend_to_retries();
  }

  std::vector<std::string> migrate(const std::string& source_identity, const std::vector<RelationPtr>& relations,
                                   bool dry_run) override {
    if (dry_run) {
      session_.registry.identify(source_identity);
    } else {
      session_.registry.open(source_identity);
    }
    session_.read_catalog();
    return postgres::migrate(session_, relations, dry_run);
  }

  std::uint64_t quarantined() override {
    const auto counts = session_.quarantine.counts(session_.connection);
    std::uint64_t rows = 0;
    for (const auto& [table, count] : counts) {
      if (session_.plan.rules(table).enabled && session_.has_claim(table)) rows += count;
    }
    return rows;
  }

 private:
  [[nodiscard]] Need need_of(const Table& table) const {
    if (!table.claim || !table.is_ours()) return Need::everything;
    const Claim& claim = *table.claim;
    if (claim.phase == Phase::doubted || claim.source_table != table.relation->id ||
        claim.filenode != table.existing().filenode || claim.rules != table.updated_claim(claim.phase).rules ||
        plan_alterations(table, {}).needs_image) {
      return Need::everything;
    }
    if (claim.phase == Phase::loading) return Need::rest_of_load;
    return to_retry_.contains(table.name) ? Need::everything : Need::changes;
  }

  void read_target() {
    session_.read_catalog();
    for (const auto& counted : session_.quarantine.counts(session_.connection))
      session_.tables_in_quarantine.insert(counted.first);
  }

  void note_changes() { session_.registry.note_changes(session_.metrics.take_changes()); }

  /// A start retries the quarantine, and has done so by the first check. So a later request takes another start.
  void attend_to_retries() {
    const RetryCounts retries = session_.registry.retries();
    if (retries.done < retries_at_open_) session_.registry.answer_retries(retries_at_open_);
    if (retries.asked > retries_at_open_) fail(ErrorKind::stale, "retrying the rows in quarantine, as asked");
  }

  void forget(const std::string& table) {
    session_.metrics.count(table, {});
    in_step_.erase(table);
    to_retry_.erase(table);
    staging_.forget(table);
    log_.forget(table);
  }

  void follow_rename(const RelationPtr& relation) {
    const std::optional<Table> former = session_.recall_renamed(relation);
    if (!former) return;
    log_.apply();
    staging_.apply();
    const bool needs_retry = to_retry_.contains(former->name);
    const std::string name = label(session_.plan, *relation);
    forget(former->name);
    forget(name);
    session_.rename_table(*former, session_.recall(relation));
    if (needs_retry) to_retry_.insert(name);
  }

  /// The table as it is now. Throws if that rules out what the header announces.
  Table look_again(const TableHeader& header) {
    Table table = session_.recall(header.relation);
    // Another instance may be making the table; if so, it must be seen before deciding whose it is.
    if (!table.target) lock_for_ddl(session_.connection);
    forget(table.name);
    // A change to a table that needs nothing done to it is found by the next check, as it is once rows flow.
    const bool is_settled = header.coverage != Coverage::image && need_of(table) == Need::changes &&
                            table.relation->parents.empty() && table.relation->partitions.empty() &&
                            plan_alterations(table, {}).statements.empty();
    if (!is_settled) session_.refresh(table);
    // With --no-copy, the user vouches for whatever the table has. One that lacks rows is being copied anyway.
    const bool goes_on = header.coverage == Coverage::log &&
                         (!session_.plan.copy_rows || (table.claim && table.claim->phase == Phase::doubted));
    if (header.coverage != Coverage::image && !goes_on && need_of(table) != Need::changes) {
      // This very transaction may be the cause, through a table that it inherits from, and the next would do the same.
      if (table.is_replica() && table.claim) session_.doubt(table.name, "it was altered in the target");
      fail(ErrorKind::stale, "{} was dropped, emptied or altered in the target", table.name);
    }
    return table;
  }

  void define_log(const TableHeader& header) {
    staging_.apply();
    Table table = look_again(header);
    if (!table.rivals.empty()) {
      fail(ErrorKind::failed, "{} is written by another pipeline, from {}. Choose another --schema", table.name,
           table.rivals.front().source);
    }
    session_.shape(table, header.coverage);
    session_.add_key(table);
    session_.save_claim(table,
                        table.updated_claim(table.is_ours() && table.claim ? table.claim->phase : Phase::current));
    log_.define(std::move(table), header);
  }

  Session session_;
  Beacon beacon_;
  SmallLoads small_loads_{session_};
  Staging staging_{session_};
  LogApplier log_{session_};
  std::string identity_;
  /// By label: the relations for which the target needs only changes.
  std::map<std::string, RelationPtr> in_step_;
  std::set<std::string> to_retry_;
  std::int64_t retries_at_open_ = 0;
};

}  // namespace

SinkTraits get_traits(const Plan& plan) {
  // Other instances still write to a shared table under its old name.
  return {.keeps_tables = true, .compares = true, .rewinds = true, .renames_tables = plan.instance.empty()};
}

std::unique_ptr<Sink> make_sink(const Plan& plan, Metrics& metrics) {
  return std::make_unique<PostgresSink>(plan, metrics);
}

}  // namespace rowtide::postgres

#include "sources/postgres/postgres_source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "change/fail.hpp"
#include "observe/log.hpp"
#include "pipeline/stop.hpp"
#include "sources/postgres/checks.hpp"
#include "sources/postgres/copy.hpp"
#include "sources/postgres/fetch.hpp"
#include "sources/postgres/lag_gauge.hpp"
#include "sources/postgres/position_check.hpp"
#include "sources/postgres/relay.hpp"
#include "sources/postgres/slot.hpp"
#include "sources/postgres/source_catalog.hpp"
#include "sources/postgres/structure.hpp"

namespace rowtide::pgsource {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Commits in between are visible at once, but not waited for. The source hears only of durable ones.
constexpr auto durable_interval = 2s;
/// While behind, this much work goes into one commit.
constexpr auto longest_commit_interval = 2s;
/// A transaction that has gone quiet may stay open for hours, and must not keep one open in the sink.
constexpr auto early_delivery_patience = 500ms;
/// Reading the clock for every message would show in a profile.
constexpr int messages_between_checks = 256;

class PostgresSource final : public Source {
 public:
  PostgresSource(const Plan& plan, Attempt attempt)
      : plan_(plan), attempt_(attempt), connection_(connect(plan)), identity_(pg::database_identity(connection_)) {}

  [[nodiscard]] std::string identity() const override { return identity_; }

  std::vector<RelationPtr> describe() override {
    std::vector<RelationPtr> relations;
    for (const auto& [id, table] : read_tables(connection_, plan_, plan_.publication)) {
      check_rules(table.relation, plan_.rules_of(table.relation), false);
      relations.push_back(Projection(table.relation, plan_.rules_of(table.relation)).output);
    }
    return relations;
  }

  Structure structure() override { return read_structure(connection_, plan_); }

  std::function<bool()> watch(const std::string& pipeline) override {
    return [this, own = own_name(plan_, pipeline), since = end_of_log(connection_)] {
      return has_writes(connection_, slot_name(plan_, own), plan_.publication.empty() ? own : plan_.publication, since);
    };
  }

  void start(const std::filesystem::path& state_folder, const Position& position) override {
    state_folder_ = state_folder;
    stored_ = position;
    own_name_ = own_name(plan_, state_folder);
    slot_ = slot_name(plan_, own_name_);
  }

  void deliver(Sink& sink) override {
    if (follower_) return stream_until({});
    const bool has_position = !stored_.text.empty();
    Follower& follower = follower_.emplace(plan_, connection_, state_folder_, sink, std::exchange(stored_, {}));
    if (!has_position) check_lost_state(follower);
    if (plan_.backfill && follower.bookmark.stream == Lsn{} && plan_.slot.empty()) {
      check_selection(connection_, plan_, false);
      copy_without_slot(follower);
      return follower.commit(Durability::now);
    }
    std::unique_ptr<pgoutput::Client> client = attach(follower);
    const Lsn present = end_of_log(connection_);
    follower.refresh(Clock::now());
    copy_due(follower, Pieces::allowed);
    follower.bookmark.cursor = {};
    const pgoutput::StreamOptions options{.slot = slot_,
                                          .publication = follower.publication.name(),
                                          .from = follower.bookmark.stream,
                                          .binary = can_fall_back() && reads_all_in_binary(follower),
                                          .streaming = can_fall_back() || !follower.traits.emits_events,
                                          .messages = follower.traits.emits_events};
    const std::optional<Lsn> fetch_end = plan_fetch(connection_, options, present);
    relay_.emplace(follower, receiver_.emplace(plan_, std::move(client), options, fetch_end), state_folder_);
    stream_until(present);
  }

  bool wait(std::chrono::milliseconds limit) override {
    for (const auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
      if (durable_ != follower_.value().bookmark.stream && (stop_requested() || Clock::now() >= durable_by_))
        return true;
      throw_if_stopped();
      if (receiver_.value().wait(100ms) || Clock::now() >= follower_.value().next_refresh()) return true;
    }
    return false;
  }

  Standing standing() override { return gauge_.measure(connection_, slot_, follower_.value().bookmark.stream); }

  [[nodiscard]] std::vector<std::string> get_table_errors() const override {
    return follower_.value().publication.get_errors();
  }

  [[nodiscard]] std::string leaves_behind() const override {
    if (!slot_stays_) return "";
    return fmt::format(
        "the replication slot {} stays, and makes the source keep its log for the next run. To remove it, run `rowtide "
        "detach`",
        slot_);
  }

 private:
  /// A sink stores a position before rowtide creates anything in the source. So if it has none, and the pipeline's slot
  /// or publication exists, its state was lost, and with it the record of which events were delivered.
  void check_lost_state(const Follower& follower) {
    if (follower.traits.compares || plan_.recopy || !std::ranges::contains(own_names(connection_), own_name_)) return;
    fail(ErrorKind::failed,
         "the source has the replication slot or publication {} of this pipeline, but {} has no checkpoint, so the "
         "delivered events are unknown. Give the pipeline's --state-dir, or run with --recopy to send a truncate and "
         "every row",
         own_name_, state_folder_.string());
  }

  /// Makes sure of a slot whose stream starts at the bookmark. Returns a client that has not started it yet.
  std::unique_ptr<pgoutput::Client> attach(Follower& follower) {
    throw_unless_logical(connection_);
    if (plan_.ephemeral) connection_.query("SELECT pg_advisory_lock(hashtextextended($1, 0))", {own_name_});
    drop_orphaned_publications(connection_);
    const std::optional<Slot> slot = find_idle_slot(connection_, slot_);
    throw_if_two_phase(slot);
    slot_stays_ = slot.has_value();
    auto client = std::make_unique<pgoutput::Client>(plan_.source);
    if (follower.bookmark.stream != Lsn{}) {
      const std::string gap = find_gap(follower, slot);
      if (gap.empty()) {
        recall_loads(follower);
        return client;
      }
      if (!plan_.recopy)
        fail(ErrorKind::failed, "{}, so changes may be missing. Run with --recopy to start from a fresh copy", gap);
      log::info("{}; starting from a fresh copy", gap);
    }
    create_stream(follower, *client, slot);
    return client;
  }

  void create_stream(Follower& follower, pgoutput::Client& client, const std::optional<Slot>& slot) {
    check_selection(connection_, plan_, true);
    follower.check_exclusions(read_tables(connection_, plan_, plan_.publication));
    // For check_lost_state().
    if (!follower.traits.compares) follower.delivery.commit(follower.position(), Durability::now);
    follower.publication.create();
    const bool keeps_slot = slot && !slot->lost && !plan_.slot.empty();
    if (slot && !keeps_slot) client.drop_slot(slot_);
    // The user's slot has no snapshot to give, so a second one marks the moment.
    pgoutput::SlotStart start = client.create_slot(
        keeps_slot ? own_name_ : slot_,
        keeps_slot || plan_.ephemeral ? pgoutput::SlotLife::temporary : pgoutput::SlotLife::persistent);
    slot_stays_ = !plan_.ephemeral;
    if (keeps_slot && !plan_.copy_rows && !plan_.publication.empty()) start.position = slot->acknowledged;
    copy_from_slot(follower, start);
    if (keeps_slot) client.drop_slot(own_name_);
    follower.commit(Durability::now);
  }

  std::string find_gap(const Follower& follower, const std::optional<Slot>& slot) {
    const std::string& publication = follower.publication.name();
    std::string gap = find_slot_gap(connection_, slot_, slot, publication, follower.bookmark);
    if (!gap.empty()) return gap;
    gap = find_divergence(plan_, slot.value(), publication, follower.bookmark);
    find_idle_slot(connection_, slot_);
    return gap;
  }

  /// A value of an unknown type ends a binary stream, and a doubtful message one that has transactions before their
  /// commit. The next attempt, which a temporary slot does not get, does without both.
  [[nodiscard]] bool can_fall_back() const { return attempt_ == Attempt::first && !plan_.ephemeral; }

  static bool reads_all_in_binary(Follower& follower) {
    const auto is_known = [&](const ColumnFacts& column) {
      return pgoutput::ValueReader(column.type, follower.lookup).reads_binary();
    };
    return std::ranges::all_of(follower.tables.all(), [&](const auto& table) {
      return std::ranges::all_of(table.second.table.facts, is_known);
    });
  }

  /// Returns once the sink is committed at or past `goal`, and nothing else is at hand.
  void stream_until(Lsn goal) {
    Follower& follower = follower_.value();
    Relay& relay = relay_.value();
    for (;;) {
      const bool must_go_on = !relay.is_between_transactions() || !follower.may_commit() ||
                              follower.bookmark.stream < goal || follower.tables.any_due();
      const auto patience = must_go_on
                                ? early_delivery_patience
                                : std::chrono::milliseconds{relay.is_behind() && follower.delivery.is_open() ? 10 : 0};
      const bool is_quiet = !relay_some(patience);
      if (is_quiet) relay.end_early_delivery();
      if (!relay.is_between_transactions()) {
        throw_if_stopped();
        continue;
      }
      if (Clock::now() >= follower.next_refresh()) follower.refresh(Clock::now());
      if (follower.tables.any_due()) copy_due(follower, Pieces::forbidden);
      const bool has_reached = follower.bookmark.stream >= goal && !follower.tables.any_due();
      const bool is_time =
          stop_requested() || !follower.delivery.is_open() || follower.delivery.age() > longest_commit_interval;
      if (follower.may_commit() && (is_time || (has_reached && (is_quiet || goal != Lsn{})))) {
        commit(stop_requested() || (has_reached && goal != Lsn{}));
        // That commit may have marked a table for a resync, which a one-shot run must not leave undone.
        if (has_reached && goal != Lsn{}) follower.ask_sink();
        if (has_reached && !follower.tables.any_due()) return;
      }
      throw_if_stopped();
    }
  }

  /// Returns whether there was anything.
  bool relay_some(std::chrono::milliseconds patience) {
    Receiver& receiver = receiver_.value();
    if (!receiver.wait(patience)) return false;
    for (int messages = 0;
         receiver.wait(0ms) && (messages < messages_between_checks || !relay_.value().is_between_transactions());
         ++messages) {
      relay_.value().step();
      if (messages % messages_between_checks == 0 && stop_requested()) break;
    }
    return true;
  }

  void commit(bool durably) {
    Follower& follower = follower_.value();
    const bool has_work = follower.delivery.is_open() || !follower.tables.reshaped().empty();
    durably = (durably || Clock::now() >= durable_by_) && (has_work || durable_ != follower.bookmark.stream);
    if (!has_work && !durably) return;
    follower.commit(durably ? Durability::now : Durability::later);
    if (!durably) return;
    durable_ = follower.bookmark.stream;
    durable_by_ = Clock::now() + durable_interval;
    receiver_.value().acknowledge(durable_);
  }

  const Plan& plan_;
  Attempt attempt_;
  pg::Connection connection_;
  std::string identity_;
  std::filesystem::path state_folder_;
  Position stored_;
  std::string own_name_;
  std::string slot_;
  bool slot_stays_ = false;
  LagGauge gauge_;
  Lsn durable_{};
  Clock::time_point durable_by_;
  // Each of these uses the ones before it.
  std::optional<Follower> follower_;
  std::optional<Receiver> receiver_;
  std::optional<Relay> relay_;
};

}  // namespace

std::unique_ptr<Source> make_source(const Plan& plan, Attempt attempt) {
  return std::make_unique<PostgresSource>(plan, attempt);
}

}  // namespace rowtide::pgsource

#include "sources/sqlite/sqlite_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "config/check.hpp"
#include "observe/log.hpp"
#include "pipeline/exclusions.hpp"
#include "pipeline/stop.hpp"
#include "sources/sqlite/load.hpp"
#include "sources/sqlite/pass.hpp"
#include "sources/sqlite/referenced_types.hpp"
#include "sources/sqlite/reflect.hpp"
#include "sources/sqlite/structure.hpp"
#include "sources/sqlite/survey.hpp"
#include "sources/sqlite/wake_socket.hpp"

namespace rowtide::sqlite {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How soon timers, a stop request and the wake socket are noticed.
constexpr auto timer_interval = 100ms;
/// The audit of a large database waits this many times as long as it took, whatever `sync.audit` says.
constexpr int audit_rest_factor = 3;

class SqliteSource final : public Source {
 public:
  SqliteSource(const Plan& plan, Metrics& metrics)
      : plan_(plan), metrics_(metrics), path_(source_path(plan.source)), file_(path_) {
    if (!plan.wake_socket.empty()) wake_.emplace(plan.wake_socket);
    file_.read([this] { reflect_if_changed(); });
    file_.get_tracker().start_polling();
  }

  [[nodiscard]] std::string identity() const override { return identity_of(path_); }

  std::vector<RelationPtr> describe() override {
    std::vector<RelationPtr> relations;
    file_.read([&] {
      reflect_if_changed();
      relations.clear();
      for (TrackedTable& table : tables()) {
        survey(file_, table);
        relations.push_back(table.relation());
      }
    });
    return relations;
  }

  Structure structure() override {
    Structure structure;
    file_.read([&] { structure = read_structure(file_.database(), plan_); });
    return structure;
  }

  std::function<bool()> watch(const std::string& /*pipeline*/) override {
    CommitTracker& tracker = file_.get_tracker();
    // The version rises for as long as the file's timestamp is too recent to be trusted.
    pause_for(2 * timestamp_tick);
    return [&tracker, version = tracker.poll_version()] { return tracker.poll_version() != version; };
  }

  void start(const std::filesystem::path& state_folder, const Position& position) override {
    state_folder_ = state_folder;
    bookmark_ = Bookmark::decode(position);
    exclusions_.emplace(plan_, state_folder).check(to_relations(schema_));
  }

  void deliver(Sink& sink) override {
    if (!ledger_) open_ledger(sink.traits());
    file_.read([&] {
      try {
        deliver_snapshot(sink);
      } catch (const SnapshotConflict&) {
        ledger_.value().rollback();
        pages_.value().roll_back();
        tables_.reset();
        throw;
      }
    });
    starting_over_ = false;
    rewrite_ = Rewrite::none;
  }

  bool wait(std::chrono::milliseconds limit) override {
    pause_for(rested_ - Clock::now());
    bool has_commit = false;
    for (const auto deadline = Clock::now() + limit; Clock::now() < deadline; throw_if_stopped()) {
      if (has_commit) pause_for(std::min<Clock::duration>(next_interval_ - Clock::now(), timer_interval / 10));
      has_commit = file_.get_tracker().wait_for_commit(pages_.value().get_version(), timer_interval);
      if (wake_ && wake_->poll()) next_interval_ = {};
      const auto now = Clock::now();
      if (unaudited_ && now >= next_audit_) return true;
      if (now >= next_interval_ && (has_commit || now >= pages_.value().get_next_background_scan())) return true;
    }
    return false;
  }

  Standing standing() override {
    if (file_.get_tracker().poll_version() == pages_.value().get_version()) current_at_ = Clock::now();
    return {.lag = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - current_at_)};
  }

 private:
  void deliver_snapshot(Sink& sink) {
    current_at_ = Clock::now();
    PageTracker& pages = pages_.value();
    reflect_if_changed();
    const bool replaced = note_marks(FileMarks::read(file_));
    if (replaced) pages.request_full_scan();
    const Round round{plan_,     schema_, state_folder_, file_,          ledger_.value(), pages,
                      bookmark_, sink,    metrics_,      utf8_database_, starting_over_,  rewrite_};

    const std::vector<std::pair<TrackedTable*, LoadStart>> loads = choose_loads(round);
    const bool audit = plan_.audit && Clock::now() >= next_audit_;
    // A load that a conflict interrupted has rows of several snapshots.
    const bool needs_full_pass = has_inexact_load_ && loads.empty();
    const Depth regular_depth = audit ? Depth::audit : Depth::by_class;
    run_pass(round, needs_full_pass ? Depth::full : regular_depth, loads, replaced || needs_full_pass);
    if (loads.empty()) {
      has_inexact_load_ = false;
      return;
    }
    const std::uint64_t version = pages.get_version();

    bool is_exact = !std::exchange(has_inexact_load_, true);
    file_.begin_read();
    for (const auto& [table, start] : loads)
      is_exact = load_table(round, *table, start) && start == LoadStart::afresh && is_exact;
    if (is_exact && file_.get_version() == version) {
      Pass pass(round, Depth::by_class);
      file_.end_read();
      bookmark_.complete_at = bookmark_.file.schema_version;
      pass.deliver(true);
    } else {
      run_pass(round, Depth::full, {}, true);
    }
    has_inexact_load_ = false;
  }

  void open_ledger(SinkTraits sink) {
    // Without a sink that compares, the ledger is the only record of what was delivered.
    const bool irreplaceable = !sink.compares && !plan_.ephemeral;
    ledger_.emplace(state_folder_ / "ledger.db", irreplaceable ? Durability::now : Durability::later,
                    irreplaceable && !plan_.recopy ? DamagePolicy::keep : DamagePolicy::remove);
    starting_over_ = !sink.compares && !ledger_->knows(bookmark_.ledger);
    if (starting_over_ && !plan_.recopy) {
      fail(ErrorKind::failed,
           "the ledger in {} is missing or out of step with the events delivered, so the changes since are unknown. "
           "Run with --recopy to deliver every row again",
           state_folder_.string());
    }
    if (starting_over_) bookmark_.complete_at = -1;
    if (!ledger_->rewind(bookmark_.ledger) && bookmark_.ledger != LedgerMark::empty && sink.compares) {
      is_ledger_lost_ = true;
      log::info("the ledger is missing or out of step with the target; rebuilding it by comparing the two");
    }
    pages_.emplace(file_, *ledger_, metrics_, plan_.background_scan);
  }

  void reflect_if_changed() {
    const Database& database = file_.database();
    const bool utf8 = file_.is_utf8();
    const std::uint64_t hash = schema_hash(database);
    if (hash == schema_hash_ && utf8 == utf8_database_) return;
    Reflection reflection = reflect(database);
    resolve_referenced_types(database, plan_, reflection.tables);
    schema_hash_ = hash;
    utf8_database_ = utf8;
    schema_ = std::move(reflection.tables);
    tables_.reset();

    Findings findings = check_reflection(reflection, plan_);
    throw_if_errors(findings, ErrorKind::failed);
    if (exclusions_) exclusions_->check(to_relations(schema_));
    findings.append_range(check_source(plan_, schema_));
    throw_if_errors(findings, ErrorKind::failed);
    for (const Finding& finding : findings) {
      if (finding.severity == Severity::warning) log::once(log::Level::warning, finding.text());
    }
    if (!reflection.skipped_tables.empty()) {
      log::once(log::Level::info, fmt::format("leaving out views, virtual tables and what belongs to them: {}",
                                              fmt::join(reflection.skipped_tables, ", ")));
    }
  }

  std::vector<TrackedTable>& tables() {
    if (tables_) return *tables_;
    tables_.emplace();
    for (const auto& [name, table] : schema_) {
      const TableRules& rules = plan_.rules(name);
      if (!rules.enabled) continue;
      tables_->emplace_back(table, rules, ledger_ ? saved_state(*ledger_, name) : TableState{}, utf8_database_);
    }
    return *tables_;
  }

  /// Returns whether the file is not the one that was read before.
  bool note_marks(FileMarks marks) {
    if (const Rewrite rewrite = marks.find_rewrite(bookmark_.file); rewrite != Rewrite::none) rewrite_ = rewrite;
    // Without a ledger, only the target can tell what a restore would delete.
    const bool replaced =
        marks.breaks_with(bookmark_.file) || (std::exchange(is_ledger_lost_, false) && rewrite_ != Rewrite::none);
    if (replaced) {
      log::info("{} was replaced or restored; comparing all of it with the target", path_.string());
      ++bookmark_.generation;
    }
    bookmark_.file = std::move(marks);
    return replaced;
  }

  /// A table that the application has just made is not loaded: it must appear together with the rest of its pass.
  std::vector<std::pair<TrackedTable*, LoadStart>> choose_loads(const Round& round) {
    const auto is_new = [](TrackedTable& table) { return table.state().layout == 0; };
    const bool loads_new_tables =
        bookmark_.complete_at < 0 || bookmark_.complete_at == bookmark_.file.schema_version ||
        (round.sink_compares() && std::cmp_greater(std::ranges::count_if(tables(), is_new), most_new_tables));
    std::vector<std::pair<TrackedTable*, LoadStart>> loads;
    std::vector<TrackedTable*> wanted;
    for (TrackedTable& table : tables()) {
      const bool cannot_be_compared = table.state().shape == 0 && !round.sink_compares();
      if (can_resume_load(round, table)) {
        loads.emplace_back(&table, LoadStart::resume);
      } else if ((!is_new(table) || loads_new_tables) &&
                 (cannot_be_compared || round.sink.need(table.relation()) != Need::changes)) {
        wanted.push_back(&table);
      }
    }
    if (wanted.empty()) return loads;
    round.file.run_between_reads([&] {
      for (TrackedTable* table : wanted) {
        if (round.sink.can_load(table->relation())) loads.emplace_back(table, LoadStart::afresh);
      }
    });
    return loads;
  }

  /// Ends the read transaction.
  void run_pass(const Round& round, Depth depth, const std::vector<std::pair<TrackedTable*, LoadStart>>& loads,
                bool position_moved) {
    const auto started = Clock::now();
    std::set<const TrackedTable*> to_be_loaded;
    for (const auto& load : loads) to_be_loaded.insert(load.first);
    std::vector<TrackedTable*> by_pages;
    std::vector<TrackedTable*> by_class_alone;
    for (TrackedTable& table : tables()) {
      if (!to_be_loaded.contains(&table)) (round.tracks_pages_of(table) ? by_pages : by_class_alone).push_back(&table);
    }
    const std::vector<Ranges> changed = round.pages.update(by_pages);
    Pass pass(round, depth);
    for (std::size_t index = 0; index < by_pages.size(); ++index) pass.compare(*by_pages[index], changed[index]);
    for (TrackedTable* table : by_class_alone) pass.compare(*table, Ranges::everything());
    round.file.end_read();
    const auto reading = Clock::now() - started;
    round.pages.save();
    if (loads.empty()) bookmark_.complete_at = bookmark_.file.schema_version;
    pass.deliver(position_moved);

    // Where a pass costs what the file does, or holds writers up, reading takes at most half of the time.
    const auto now = Clock::now();
    rested_ = round.pages.has_scanned() || round.file.blocks_writers() ? started + (2 * reading) : now;
    next_interval_ = now + plan_.interval;
    unaudited_ = plan_.audit && depth == Depth::by_class &&
                 std::ranges::any_of(by_pages, [](TrackedTable* table) { return table->state().has_unchecked; });
    if (plan_.audit && depth != Depth::by_class)
      next_audit_ = now + std::max(*plan_.audit, audit_rest_factor * reading);
    log::debug("pass: {:.3f} ms{}", std::chrono::duration<double, std::milli>(now - started).count(),
               round.pages.has_scanned() ? ", with a page scan" : "");
  }

  const Plan& plan_;
  Metrics& metrics_;
  std::filesystem::path path_;
  SourceFile file_;
  std::filesystem::path state_folder_;
  std::optional<ExclusionHistory> exclusions_;
  std::optional<Ledger> ledger_;
  std::optional<PageTracker> pages_;
  Bookmark bookmark_;
  bool starting_over_ = false;
  bool has_inexact_load_ = false;
  bool is_ledger_lost_ = false;
  Rewrite rewrite_ = Rewrite::none;

  std::optional<std::uint64_t> schema_hash_;
  bool utf8_database_ = true;
  Schema schema_;
  std::optional<std::vector<TrackedTable>> tables_;

  std::optional<WakeSocket> wake_;
  /// Every commit before this time was delivered, or is being delivered.
  Clock::time_point current_at_;
  Clock::time_point rested_;
  Clock::time_point next_interval_;
  Clock::time_point next_audit_;
  bool unaudited_ = false;
};

}  // namespace

std::unique_ptr<Source> make_source(const Plan& plan, Metrics& metrics) {
  return std::make_unique<SqliteSource>(plan, metrics);
}

std::string identity_of(const std::string& address) { return clean_text(source_path(address).string()); }

Schema read_schema(const std::string& address) {
  SourceFile file(source_path(address));
  Schema schema;
  file.read([&] { schema = reflect(file.database()).tables; });
  return schema;
}

}  // namespace rowtide::sqlite

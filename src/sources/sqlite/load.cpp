#include "sources/sqlite/load.hpp"

#include <future>

#include "change/bytes.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"
#include "observe/progress.hpp"
#include "sources/sqlite/differ.hpp"
#include "sources/sqlite/survey.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::size_t piece_bytes = 4 * mebibyte;
/// Enough to get the types right nearly always. Reading every row first would delay the whole load.
constexpr std::uint64_t sample_rows = 1000;

/// Estimates how much of a load is done: by rowid, or else by counting, where that holds no writer up.
class Gauge {
 public:
  Gauge(const SourceFile& file, TrackedTable& table, const Range& range) : by_rowid_(!table.schema().without_rowid) {
    const std::string name = quote_name(table.name());
    const auto number = [&](const std::string& sql) { return static_cast<double>(file.database().integer(sql)); };
    if (by_rowid_ && range.last && !range.last->empty()) {
      first_ = range.first.empty() ? number(fmt::format("SELECT min({}) FROM {}", table.identity().columns(), name))
                                   : static_cast<double>(IdentityCodec::rowid(range.first));
      last_ = static_cast<double>(IdentityCodec::rowid(*range.last));
    } else if (!file.blocks_writers()) {
      first_ = static_cast<double>(table.state().entries);
      last_ = number("SELECT count(*) FROM " + name);
    }
  }

  [[nodiscard]] std::optional<double> share(const Range& rest, std::uint64_t rows) const {
    if (last_ <= first_ || rest.first.empty()) return std::nullopt;
    const double reached =
        by_rowid_ ? static_cast<double>(IdentityCodec::rowid(rest.first)) : static_cast<double>(rows);
    return std::min(1.0, (reached - first_) / (last_ - first_));
  }

 private:
  bool by_rowid_;
  double first_ = 0;
  double last_ = 0;
};

/// Returns false if a row calls for other types or another key.
bool copy_chunks(const Round& round, TrackedTable& table, TableLoad& load) {
  TableState& state = table.state();
  Range rest = state.unloaded.value_or(Range{});
  const Gauge gauge(round.file, table, rest);
  Progress progress(table.name());
  Differ differ(round, table, Coverage::image);
  for (bool done = false; !done;) {
    const std::uint64_t entries = state.entries;
    differ.changes().clear();
    done = differ.advance(rest, piece_bytes);
    differ.rest();
    if (table.reshape()) {
      round.ledger.rollback();
      state.entries = entries;
      return false;
    }
    state.unloaded = rest;
    if (done) state.unloaded->first = rest.last.value_or("") + '\0';
    round.save(table);
    round.file.run_between_reads([&] {
      if (!differ.changes().empty()) load.write(differ.changes(), round.commit());
      round.file.record_progress();
    });
    progress.advance(differ.changes().size(), gauge.share(rest, state.entries));
  }
  progress.finish();
  return true;
}

/// If the file's version is still `exact_at`, the rows are all of one snapshot.
void finish_load(const Round& round, TrackedTable& table, TableLoad& load, std::optional<std::uint64_t> exact_at) {
  table.state().unloaded.reset();
  round.save(table);
  // The pages are mapped while the target builds its key.
  auto finished = std::async(std::launch::async, [&load, position = round.commit()] { load.finish(position); });
  try {
    if (exact_at == round.file.get_version() && round.tracks_pages_of(table)) round.pages.start_tracking(table);
    round.file.end_read();
  } catch (const SnapshotConflict&) {
    finished.get();
    throw;
  }
  finished.get();
  round.file.begin_read();
}

}  // namespace

bool can_resume_load(const Round& round, TrackedTable& table) {
  return table.state().unloaded && table.ledger_applies() && table.state().generation == round.bookmark.generation &&
         round.sink.need(table.relation()) == Need::rest_of_load;
}

bool load_table(const Round& round, TrackedTable& table, LoadStart start) {
  TableState& state = table.state();
  if (start == LoadStart::resume) {
    log::once(log::Level::info, fmt::format("{}: resuming after {}", table.name(), log::count(state.entries, "row")),
              "resuming " + table.name());
  }
  if (start == LoadStart::afresh) survey(round.file, table, "", sample_rows);
  for (;;) {
    const std::uint64_t version = round.file.get_version();
    if (start == LoadStart::afresh) {
      round.forget_rows(table);
      static_cast<void>(round.select(table));
      // Later rows are left to the pass, so the load ends however fast they come, and rarely sees a key twice.
      state.unloaded = Range{.last = RowReader(round.file.database(), table).last_identity()};
    }
    state.twins_possible = table.keys_move();
    const TableHeader header =
        round.announce(table, start == LoadStart::afresh ? Coverage::image : Coverage::changes, round.sequences());
    std::unique_ptr<TableLoad> load;
    bool is_complete = false;
    try {
      round.file.run_between_reads([&] { load = round.sink.load(header, round.commit()); });
      is_complete = copy_chunks(round, table, *load);
    } catch (const SnapshotConflict&) {
      // The retry resumes after the last chunk.
      if (load) load->suspend();
      throw;
    }
    if (is_complete) {
      finish_load(round, table, *load, start == LoadStart::afresh ? std::optional{version} : std::nullopt);
      if (start == LoadStart::afresh && round.file.get_version() == version) state.twins_possible = false;
      round.save(table);
      return true;
    }
    round.file.run_between_reads([&] { std::exchange(load, nullptr)->suspend(); });

    // Looking at all the rest now spares a restart for each further surprise.
    survey(round.file, table, state.unloaded.value_or(Range{}).first);
    start = can_resume_load(round, table) ? LoadStart::resume : LoadStart::afresh;
    bool possible = true;
    if (start == LoadStart::afresh)
      round.file.run_between_reads([&] { possible = round.sink.can_load(table.relation()); });
    if (!possible) return false;
  }
}

}  // namespace rowtide::sqlite

#include "sources/sqlite/classes/tracker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "change/text.hpp"

namespace rowtide::sqlite {
namespace {

/// Past this many, reading the whole table is as quick, and takes no memory.
constexpr std::size_t most_candidates = 250'000;

void track_append_only(const Probe& probe, Candidates& candidates) {
  find_new_rows(probe, candidates);
  find_rows_past_cursor(probe, candidates);
  if (probe.table.without_rowid) find_rows_without_cursor(probe, candidates);
}

void track_mutable(const Probe& probe, Candidates& candidates) {
  find_new_rows(probe, candidates);
  find_rows_past_cursor(probe, candidates);
  find_rows_without_cursor(probe, candidates);
}

void track_open_row(const Probe& probe, Candidates& candidates) {
  track_append_only(probe, candidates);
  find_open_rows(probe, candidates);
}

void track_follow_parent(const Probe& probe, Candidates& candidates) {
  find_new_rows(probe, candidates);
  find_children(probe, candidates);
}

void track_snapshot(const Probe& /*probe*/, Candidates& candidates) { candidates.add_everything(); }

}  // namespace

Tracker tracker_for(TableClass table_class) {
  switch (table_class) {
    case TableClass::append_only: return track_append_only;
    case TableClass::mutable_rows: return track_mutable;
    case TableClass::open_row: return track_open_row;
    case TableClass::follow_parent: return track_follow_parent;
    default: return track_snapshot;
  }
}

void Candidates::add(std::string identity) {
  if (!everything_) identities_.push_back(std::move(identity));
  if (identities_.size() > most_candidates) add_everything();
}

void Candidates::add_rows(Statement& rows, const IdentityCodec& codec) {
  for (std::string identity; !everything_ && rows.step();) {
    codec.encode(rows, identity);
    add(identity);
  }
}

void Candidates::add_everything() {
  everything_ = true;
  identities_ = {};
}

const std::vector<std::string>& Candidates::sorted() {
  std::ranges::sort(identities_);
  identities_.erase(std::ranges::unique(identities_).begin(), identities_.end());
  return identities_;
}

std::string Probe::select(std::string_view more) const {
  return fmt::format("SELECT {}{}{} FROM {}", codec().columns(), more.empty() ? "" : ", ", more,
                     quote_name(table.name));
}

// A leading byte tells an empty note from none.
std::optional<std::string> Probe::recall(std::string_view topic) const {
  const std::string bytes = ledger.get(notes, fmt::format("{}: {}", table.name, topic));
  return bytes.empty() ? std::nullopt : std::optional{bytes.substr(1)};
}

void Probe::note(std::string_view topic, std::string_view bytes) const {
  if (recall(topic) != bytes) ledger.put(notes, fmt::format("{}: {}", table.name, topic), fmt::format("={}", bytes));
}

}  // namespace rowtide::sqlite

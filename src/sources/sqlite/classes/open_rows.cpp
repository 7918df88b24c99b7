#include <fmt/format.h>

#include "change/bytes.hpp"
#include "change/text.hpp"
#include "sources/sqlite/classes/tracker.hpp"

namespace rowtide::sqlite {
namespace {

std::string open_rows_query(const Probe& probe, const StateColumn& state) {
  const std::string column = quote_name(state.column);
  const std::string terminal = fmt::to_string(fmt::join(std::vector<char>(state.terminal.size(), '?'), ", "));
  if (!probe.table.is_indexed(state.column)) {
    return fmt::format("{0} WHERE {1} IS NULL OR CAST({1} AS TEXT) NOT IN ({2})", probe.select(), column, terminal);
  }
  // NOT IN cannot use an index, so this hops from each state in the index to the next.
  return fmt::format(R"(
    WITH RECURSIVE rowtide_states(state) AS (
      SELECT min({1}) FROM {3} UNION ALL
      SELECT (SELECT min({1}) FROM {3} WHERE {1} > rowtide_states.state) FROM rowtide_states WHERE state IS NOT NULL)
    {0} WHERE {1} IS NULL UNION ALL
    {0} WHERE {1} IN (SELECT state FROM rowtide_states WHERE CAST(state AS TEXT) NOT IN ({2})))",
                     probe.select(), column, terminal, quote_name(probe.table.name));
}

}  // namespace

void find_open_rows(const Probe& probe, Candidates& candidates) {
  const StateColumn state = probe.entry().state.value_or(StateColumn{});
  const std::string topic = fmt::format("open by {} not in {}", state.column, fmt::join(state.terminal, ","));
  // The note lists the identities, or is one byte for "too many".
  const auto earlier = probe.recall(topic);
  if (!earlier || earlier->size() == 1) {
    candidates.add_everything();
  } else {
    for (ByteReader reader(*earlier); !reader.done();) candidates.add(std::string(reader.take_sized()));
  }

  std::vector<Value> terminal;
  terminal.reserve(state.terminal.size());
  for (const std::string& word : state.terminal) terminal.push_back(Value::text(word));
  Statement rows(probe.database, open_rows_query(probe, state));
  Candidates open;
  open.add_rows(rows.bind(terminal), probe.codec());

  std::string listed;
  for (const std::string& identity : open.sorted()) {
    put_sized(listed, identity);
    candidates.add(identity);
  }
  if (open.is_everything()) candidates.add_everything();
  probe.note(topic, open.is_everything() ? "*" : listed);
}

}  // namespace rowtide::sqlite

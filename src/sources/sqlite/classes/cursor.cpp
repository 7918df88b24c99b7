#include <fmt/core.h>

#include <algorithm>

#include "change/bytes.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"
#include "sources/sqlite/classes/tracker.hpp"

namespace rowtide::sqlite {
namespace {

/// Local time is never further behind UTC than this.
constexpr std::chrono::hours westmost_offset{12};

/// `column` is SQL. The mark follows the maximum down too, since numbers are reused once the top rows are deleted.
void find_past_number(const Probe& probe, const std::string& column, Candidates& candidates) {
  Statement highest(probe.database,
                    fmt::format("SELECT max({0}) FROM {1} WHERE {0} <= 9e999", column, quote_name(probe.table.name)));
  highest.step();
  std::string mark;
  put_value(mark, highest.value(0));

  const std::string topic = "highest " + column;
  const auto earlier = probe.recall(topic);
  const Value from = earlier ? ByteReader(*earlier).take_value() : Value{};
  if (!from.is_null()) {
    Statement rows(probe.database, fmt::format("{} WHERE {} >= min(?, ?)", probe.select(), column));
    candidates.add_rows(rows.bind({from, highest.value(0)}), probe.codec());
  } else if (!earlier || !highest.value(0).is_null()) {
    candidates.add_everything();
  }
  probe.note(topic, mark);
}

/// Text order is not time order, but it is near enough for an index to narrow down the rows to be parsed.
std::string earliest_spelling(Instant instant) {
  std::string text;
  append_time(text, std::chrono::floor<std::chrono::minutes>(instant - westmost_offset));
  std::ranges::replace(text, 'T', ' ');
  return text.substr(0, text.rfind(':'));
}

void find_past_instant(const Probe& probe, const std::string& column, const std::optional<TimeUnit>& unit,
                       Candidates& candidates) {
  const std::string topic = fmt::format("latest {} in {}", column, unit ? unit->unit.count() : 0);
  const auto earlier = probe.recall(topic);
  std::optional<Instant> latest;
  if (earlier && !earlier->empty()) latest = ByteReader(*earlier).take_value().as_instant();
  if (!earlier) candidates.add_everything();

  Statement rows(probe.database, probe.select(column) + (latest ? fmt::format(" WHERE {} >= ?", column) : ""));
  const Instant from =
      latest ? std::chrono::floor<std::chrono::microseconds>(*latest - probe.plan.overlap) : Instant::min();
  if (latest && unit) {
    const auto just_before = from.time_since_epoch() - std::chrono::seconds{1};
    rows.bind({Value::real(static_cast<double>((just_before - unit->origin) / unit->unit))});
  } else if (latest) {
    rows.bind({Value::text(earliest_spelling(from))});
  }

  const IdentityCodec codec = probe.codec();
  const Instant present = now();
  for (std::string identity; rows.step();) {
    const auto time = instant_of(rows.value(static_cast<int>(codec.width())), unit);
    // One row dated in the future must not hide all that is written until then.
    if (time && *time <= present) latest = std::max(latest, time);
    if (time && *time < from) continue;
    codec.encode(rows, identity);
    candidates.add(identity);
  }
  std::string mark;
  if (latest) put_value(mark, Value::timestamptz(*latest));
  probe.note(topic, mark);
}

Cursor cursor_of(const Probe& probe) { return probe.entry().cursor.value_or(Cursor{}); }

}  // namespace

void find_new_rows(const Probe& probe, Candidates& candidates) {
  if (!probe.table.without_rowid) find_past_number(probe, probe.codec().columns(), candidates);
}

void find_rows_past_cursor(const Probe& probe, Candidates& candidates) {
  const Cursor cursor = cursor_of(probe);
  const std::string column = quote_name(cursor.column);
  const auto unit = probe.plan.rules(probe.table.name).time_unit(cursor.column);
  if (unit || cursor.kind == CursorKind::timestamp) {
    find_past_instant(probe, column, unit, candidates);
  } else if (probe.table.without_rowid || column != probe.codec().columns()) {
    find_past_number(probe, column, candidates);
  }
}

void find_rows_without_cursor(const Probe& probe, Candidates& candidates) {
  const Cursor cursor = cursor_of(probe);
  const std::string column = quote_name(cursor.column);
  std::string query = fmt::format("{} WHERE {} IS NULL", probe.select(), column);
  // Numbers sort before any text, where a look back from a time as text never gets to.
  if (cursor.kind == CursorKind::timestamp && !probe.plan.rules(probe.table.name).time_unit(cursor.column)) {
    query += fmt::format(" UNION ALL {} WHERE {} < '0000-'", probe.select(), column);
  }
  Statement rows(probe.database, query);
  candidates.add_rows(rows, probe.codec());
}

}  // namespace rowtide::sqlite

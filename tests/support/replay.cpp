#include "support/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace rowtide::test {
namespace {

/// A column that was added after the row's last event is null in it.
bool has_values(const Json& row, const Json& values) {
  return std::ranges::all_of(values.items(),
                             [&](const auto& field) { return row.value(field.key(), Json()) == field.value(); });
}

void apply_event(std::vector<Json>& rows, const Json& event) {
  if (event["operation"] == "truncate") return rows.clear();
  const Json& identity = event["primary_key"].is_null() ? event["old_values"] : event["primary_key"];
  Json row = Json::object();
  const auto old_row = std::ranges::find_if(rows, [&](const Json& other) { return has_values(other, identity); });
  // An insert whose key exists stays a second row, so that a repeated event shows as a difference.
  if (event["operation"] != "insert" && old_row != rows.end()) {
    row = *old_row;
    rows.erase(old_row);
  }
  if (event["operation"] == "delete") return;
  row.update(event["new_values"]);
  rows.push_back(std::move(row));
}

}  // namespace

ReplayedTables replay_events(const Lines& events) {
  ReplayedTables tables;
  for (const Json& event : events) apply_event(tables[event["table"]], event);
  return tables;
}

std::string find_replay_mismatch(Sql& source, const Lines& events) {
  ReplayedTables replayed = replay_events(events);
  const Json tables = Json::parse(source(R"(
    SELECT coalesce(json_object_agg(relname, (SELECT json_agg(attname) FROM pg_attribute
                                              WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '')), '{}')
    FROM pg_class c WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace = 'public'::regnamespace)"));
  for (const auto& [table, columns] : tables.items()) {
    const auto select_columns = [&](const std::vector<Json>& rows) {
      std::multiset<Json> selected;
      for (const Json& row : rows) {
        Json values;
        for (const std::string column : columns) values[column] = row.value(column, Json());
        selected.insert(std::move(values));
      }
      return selected;
    };
    const auto expected =
        select_columns(Json::parse(source(fmt::format("SELECT coalesce(json_agg(r), '[]') FROM {} r", table))));
    const auto actual = select_columns(replayed[table]);
    const auto [expected_row, actual_row] = std::ranges::mismatch(expected, actual);
    if (expected_row == expected.end() && actual_row == actual.end()) continue;
    return fmt::format("{}: {} rows replayed, {} expected; first difference {:.300} against {:.300}", table,
                       actual.size(), expected.size(), actual_row == actual.end() ? "none" : actual_row->dump(),
                       expected_row == expected.end() ? "none" : expected_row->dump());
  }
  return "";
}

}  // namespace rowtide::test

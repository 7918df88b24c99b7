#include "sources/sqlite/advice.hpp"

#include <fmt/core.h>

#include <array>
#include <optional>

#include "change/text.hpp"
#include "sources/sqlite/column_type.hpp"
#include "sources/sqlite/reflect.hpp"
#include "sources/sqlite/source_file.hpp"

namespace rowtide::sqlite {
namespace {

/// The unit in which `number` is a day of this era.
std::string likely_unit(double number) {
  constexpr std::array<std::pair<double, std::string_view>, 4> below{
      {{5e6, "julian"}, {1e11, "epoch_s"}, {1e14, "epoch_ms"}, {1e17, "epoch_us"}}};
  for (const auto& [limit, unit] : below) {
    if (number < limit) return std::string(unit);
  }
  return "epoch_ns";
}

std::optional<double> highest_number(const Database& database, const TableSchema& table, const ColumnSchema& column) {
  Statement sample(
      database,
      fmt::format("SELECT max(v) FROM (SELECT {} AS v FROM {} LIMIT 1000) WHERE typeof(v) IN ('integer', 'real')",
                  quote_name(column.name), quote_name(table.name)));
  sample.step();
  return parse_number<double>(sample.text(0));
}

}  // namespace

std::map<std::string, UnitGuesses> guess_time_units(const Plan& plan) {
  SourceFile file(source_path(plan.source));
  std::map<std::string, UnitGuesses> guesses;
  file.read([&] {
    for (const auto& [name, table] : reflect(file.database()).tables) {
      const TableRules& rules = plan.rules(name);
      for (const ColumnSchema& column : table.columns) {
        const Type type = ColumnTyper(column).type();
        if (!rules.enabled || !rules.selects(column.name) || rules.types.contains(column.name)) continue;
        if (type != Type::timestamptz && type != Type::date) continue;
        file.yield();
        if (const auto number = highest_number(file.database(), table, column))
          guesses[name][column.name] = likely_unit(*number);
      }
    }
  });
  return guesses;
}

Findings advise(const Plan& plan) {
  Findings findings;
  SourceFile file(source_path(plan.source));
  file.read([&] { findings = check_reflection(reflect(file.database()), plan); });
  if (!file.is_wal_mode()) {
    findings.push_back({Severity::note, "", "",
                        "the database has a rollback journal, so each commit costs a scan of every page, and a busy "
                        "application needs a busy timeout",
                        "Have the application run PRAGMA journal_mode = WAL"});
  }
  for (const auto& [table, columns] : guess_time_units(plan)) {
    for (const auto& [column, unit] : columns) {
      findings.push_back({Severity::note, table, column, "it holds times as numbers, which stay numbers",
                          fmt::format("If the unit is right, set `types: {{{}: {}}}` for the table", column, unit)});
    }
  }
  return findings;
}

}  // namespace rowtide::sqlite

#include "sinks/postgres/structure/builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "change/converter.hpp"
#include "change/text.hpp"
#include "pipeline/stop.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {
namespace {

/// A missing privilege is not among them: the user can grant it and run again.
bool is_refusal(std::string_view sqlstate) {
  constexpr std::array<std::string_view, 7> classes{"0A", "22", "23", "2B", "3F", "42", "54"};
  return sqlstate == "55000" || (std::ranges::contains(classes, sqlstate.substr(0, 2)) && sqlstate != "42501");
}

std::optional<std::string> spell_clock(const std::string& pattern, Type type) {
  std::string in_utc = "(now() AT TIME ZONE 'UTC')";
  switch (type) {
    case Type::timestamptz: return "now()";
    case Type::timestamp: return in_utc;
    case Type::date: return in_utc + "::date";
    case Type::text: return fmt::format("to_char({}, '{}')", in_utc, pattern);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Table> Builder::find(const Relation& relation) const {
  Table table = session.recall(std::make_shared<const Relation>(relation));
  return table.claim && table.rules->enabled ? std::optional{std::move(table)} : std::nullopt;
}

bool Builder::attempt(const std::string& what, const std::function<void()>& work) {
  throw_if_stopped();
  session.connection.execute("SAVEPOINT step");
  try {
    work();
  } catch (const pg::ServerError& error) {
    if (!is_refusal(error.sqlstate())) throw;
    session.connection.execute("ROLLBACK TO step; RELEASE step");
    leave_out(what, error.what());
    report.rejected.push_back(report.left_out.back());
    return false;
  }
  session.connection.defer("RELEASE step");
  return true;
}

bool Builder::run(const std::string& what, const std::string& statement) {
  if (!dry_run_ && !attempt(what, [&] { session.connection.execute(statement); })) return false;
  report.statements.push_back(statement);
  return true;
}

void Builder::leave_out(const std::string& what, std::string_view reason) {
  report.left_out.push_back(fmt::format("{}: {}", what, reason));
}

std::string Builder::claim_name(const std::string& schema, const std::string& wanted) {
  for (int number = 0;; ++number) {
    std::string name = table_name(number == 0 ? wanted : wanted + std::to_string(number));
    const std::string sql = qualified(schema, name);
    if (session.connection.query("SELECT to_regclass($1)", {sql}).front().is_null(0) &&
        claimed_names_.insert(sql).second) {
      return name;
    }
  }
}

const TargetColumn* copied_column(const Table& table, const std::string& name) {
  const std::string copy = table.get_column_name(name);
  return table.claim && table.claim->columns.contains(copy) ? table.existing().find(copy) : nullptr;
}

std::optional<std::string> spell(const Term& term, const Table& table, const TargetColumn& column) {
  const Type type = family_of(column.type_id);
  if (term.kind == Term::Kind::sql) return term.text;
  if (term.kind == Term::Kind::clock) return spell_clock(term.text, type);
  if (term.kind == Term::Kind::bytes)
    return type == Type::bytes ? std::optional{pg::quote_literal("\\x" + term.text)} : std::nullopt;
  if (type == Type::bytes) {
    std::string hex = "\\x";
    append_hex(hex, term.text);
    return pg::quote_literal(hex);
  }
  const auto number = term.kind == Term::Kind::number ? parse_number<double>(term.text) : std::nullopt;
  if (type == Type::boolean) {
    const std::optional<bool> truth = parse_boolean(term.text);
    return truth ? std::optional<std::string>{*truth ? "true" : "false"} : std::nullopt;
  }
  if (type == Type::integer || type == Type::real || type == Type::numeric) {
    return parse_number<double>(term.text) ? std::optional{term.text} : std::nullopt;
  }
  const auto pinned = std::ranges::find_if(
      table.rules->types, [&](const auto& entry) { return table.get_column_name(entry.first) == column.name; });
  std::string text = term.text;
  if (number && pinned != table.rules->types.end()) {
    const ColumnType& unit = pinned->second;
    if (const auto time = instant_of(Value::real(*number), unit.time_unit)) text = to_text(Value::timestamptz(*time));
    if (unit.duration_unit) text = format_duration(Value::text(text), *unit.duration_unit).value_or(text);
  }
  Relation relation;
  if (table.rules->time_zone != nullptr) relation.time_zone = table.rules->time_zone->name();
  Converter converter(get_sql_type(column), relation, {.not_null = true});
  return converter.convert(Value::text(text)).transform([](const Value& value) {
    return pg::quote_literal(to_text(value));
  });
}

}  // namespace rowtide::postgres

#include "pipeline/row_filter.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "change/converter.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

bool is_time(Type type) { return type == Type::date || type == Type::timestamp || type == Type::timestamptz; }

RowFilter::Operand read_operand(const std::string& text, const std::chrono::time_zone* zone) {
  RowFilter::Operand operand{.text = text,
                             .number = parse_number<long double>(text),
                             .instant = instant_of(Value::text(text), std::nullopt, zone)};
  if (const auto truth = parse_boolean(text)) operand.number = *truth ? 1 : 0;
  return operand;
}

std::size_t after_letter(std::string_view text, std::size_t at) {
  const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; };
  for (++at; at < text.size() && continues(text[at]);) ++at;
  return at;
}

/// SQLite's LIKE: `%` and `_`, and ASCII letters in either case.
bool is_like(std::string_view text, std::string_view pattern) {
  const auto fold = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::size_t at = 0;
  std::size_t in_pattern = 0;
  std::size_t after_wildcard = 0;
  std::size_t wildcard_end = 0;
  while (at < text.size()) {
    const bool more = in_pattern < pattern.size();
    if (more && pattern[in_pattern] == '%') {
      after_wildcard = ++in_pattern;
      wildcard_end = at;
    } else if (more && (pattern[in_pattern] == '_' || fold(pattern[in_pattern]) == fold(text[at]))) {
      at = pattern[in_pattern++] == '_' ? after_letter(text, at) : at + 1;
    } else if (after_wildcard != 0) {
      in_pattern = after_wildcard;
      at = wildcard_end = after_letter(text, wildcard_end);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('%', in_pattern) == std::string_view::npos;
}

/// Ordered as text, `1,000` or `13/02/2026` would let every row through, or none.
void check_bound(const Relation& relation, const Column& column, const RowFilter::Operand& bound) {
  const bool is_number = column.type == Type::integer || column.type == Type::real || column.type == Type::numeric;
  if (bound.number || bound.instant || !(is_number || is_time(column.type))) return;
  fail(ErrorKind::usage, "the filter on {}.{} compares it with `{}`. Write the value like {}", relation.table,
       column.name, bound.text, is_number ? "1234.5" : "2026-01-31 or 2026-01-31T09:30:00+02:00");
}

std::size_t index_of(const Relation& relation, const std::string& column) {
  const auto index = relation.find(column);
  if (!index) fail(ErrorKind::usage, "{} has no column {} to filter on. Correct the filter", relation.table, column);
  return *index;
}

}  // namespace

std::vector<std::string> RowFilter::columns_used(const TableRules& rules) {
  std::vector<std::string> columns;
  columns.reserve(rules.filters.size() + 1);
  for (const Filter& filter : rules.filters) columns.push_back(filter.column);
  if (rules.has_window()) columns.push_back(rules.entry.time_column);
  return columns;
}

RowFilter::RowFilter(const TableRules& rules, const Relation& relation) {
  for (const Filter& filter : rules.filters) {
    const std::size_t column = index_of(relation, filter.column);
    Test test{column, relation.columns[column].type, rules.time_unit(filter.column), rules.time_zone, filter.op, {}};
    for (const std::string& value : filter.values) test.operands.push_back(read_operand(value, rules.time_zone));
    if (std::ranges::contains(std::array{FilterOp::lt, FilterOp::lte, FilterOp::gt, FilterOp::gte}, filter.op)) {
      check_bound(relation, relation.columns[column], test.operands.front());
    }
    tests_.push_back(std::move(test));
  }
  if (rules.has_window()) {
    window_ = {.column = index_of(relation, rules.entry.time_column),
               .unit = rules.time_unit(rules.entry.time_column),
               .zone = rules.time_zone,
               .since = rules.since.value_or(Instant::min()),
               .until = rules.until.value_or(Instant::max())};
  }
}

bool RowFilter::evaluate(Row row) const {
  if (window_) {
    // A row whose time cannot be read is kept: leaving it out could lose it for good.
    const auto time = instant_of(row[window_->column], window_->unit, window_->zone);
    if (time && (*time < window_->since || *time >= window_->until)) return false;
  }
  return std::ranges::all_of(tests_, [&](const Test& test) { return test.passes(row[test.column]); });
}

bool RowFilter::Test::passes(const Value& value) const {
  if (value.is_null()) return op == FilterOp::is_null || op == FilterOp::ne || op == FilterOp::not_in;
  const auto equals = [&](const Operand& operand) { return std::is_eq(compare(value, operand)); };
  switch (op) {
    case FilterOp::eq:
    case FilterOp::in: return std::ranges::any_of(operands, equals);
    case FilterOp::ne:
    case FilterOp::not_in: return std::ranges::none_of(operands, equals);
    case FilterOp::lt: return std::is_lt(compare(value, operands.front()));
    case FilterOp::lte: return std::is_lteq(compare(value, operands.front()));
    case FilterOp::gt: return std::is_gt(compare(value, operands.front()));
    case FilterOp::gte: return std::is_gteq(compare(value, operands.front()));
    case FilterOp::like: return is_like(to_text(value), operands.front().text);
    default: return op == FilterOp::not_null;
  }
}

std::partial_ordering RowFilter::Test::compare(const Value& value, const Operand& operand) const {
  if (operand.instant && (unit || is_time(type))) {
    if (const auto time = instant_of(value, unit, zone)) return *time <=> *operand.instant;
  }
  if (operand.number) {
    switch (value.kind()) {
      case ValueKind::boolean:
      case ValueKind::integer: return static_cast<long double>(value.as_integer()) <=> *operand.number;
      case ValueKind::real: return value.as_real() <=> static_cast<double>(*operand.number);
      case ValueKind::numeric: return parse_number<long double>(value.as_bytes()) <=> operand.number;
      default: break;
    }
    const auto truth = type == Type::boolean && value.has_bytes() ? parse_boolean(value.as_bytes()) : std::nullopt;
    if (truth) return (*truth ? 1.0L : 0.0L) <=> *operand.number;
  }
  // As in SQLite, any number sorts before any text.
  return value.has_bytes() ? value.as_bytes() <=> operand.text : std::partial_ordering::less;
}

}  // namespace rowtide

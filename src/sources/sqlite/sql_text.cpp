#include "sources/sqlite/sql_text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "change/text.hpp"

namespace rowtide::sqlite {
namespace {

using Kind = Token::Kind;
using Spelling = std::pair<std::string_view, std::string_view>;

constexpr std::array<Spelling, 6> clocks{{{"current_timestamp", "YYYY-MM-DD HH24:MI:SS"},
                                          {"datetime(now)", "YYYY-MM-DD HH24:MI:SS"},
                                          {"current_date", "YYYY-MM-DD"},
                                          {"date(now)", "YYYY-MM-DD"},
                                          {"current_time", "HH24:MI:SS"},
                                          {"time(now)", "HH24:MI:SS"}}};
constexpr std::array<Spelling, 3> null_tests{
    {{"isnull", "IS NULL"}, {"notnull", "IS NOT NULL"}, {"isnotnull", "IS NOT NULL"}}};
constexpr std::array<Spelling, 8> operators{
    {{"=", "="}, {"==", "="}, {"!=", "<>"}, {"<>", "<>"}, {"<", "<"}, {"<=", "<="}, {">", ">"}, {">=", ">="}}};

std::optional<std::string> look_up(std::span<const Spelling> spellings, Tokens tokens) {
  std::string joined;
  for (const Token& token : tokens) joined += lower_case(token.text);
  const auto found = std::ranges::find(spellings, joined, &Spelling::first);
  return found == spellings.end() ? std::nullopt : std::optional{std::string(found->second)};
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || letter == '_' || letter == '$' || byte > INT8_MAX;
}

std::string take(std::string_view& sql, std::size_t length) {
  std::string taken(sql.substr(0, length));
  sql.remove_prefix(taken.size());
  return taken;
}

void skip_past(std::string_view& sql, std::string_view end) {
  take(sql, sql.find(end));
  take(sql, end.size());
}

std::string take_quoted(std::string_view& sql) {
  const char quote = sql.front() == '[' ? ']' : sql.front();
  sql.remove_prefix(1);
  for (std::string text;; text += take(sql, 1)) {
    text += take(sql, sql.find(quote));
    take(sql, 1);
    if (!sql.starts_with(quote)) return text;
  }
}

Token take_token(std::string_view& sql) {
  const char first = sql.front();
  if (first == '\'') return {Kind::text, take_quoted(sql)};
  if (first == '"' || first == '`' || first == '[') return {Kind::quoted_name, take_quoted(sql)};
  if (sql.starts_with("x'") || sql.starts_with("X'")) {
    take(sql, 1);
    return {Kind::bytes, take_quoted(sql)};
  }
  const bool is_number = is_digit(first) || (first == '.' && sql.size() > 1 && is_digit(sql[1]));
  if (!is_number && !is_word_letter(first))
    return {Kind::symbol, take(sql, std::max<std::size_t>(1, sql.find_first_not_of("<>=!")))};
  const auto goes_on = [&](std::size_t at) {
    const bool signs_exponent = (sql[at] == '-' || sql[at] == '+') && (sql[at - 1] == 'e' || sql[at - 1] == 'E');
    return is_word_letter(sql[at]) || (is_number && (sql[at] == '.' || signs_exponent));
  };
  std::size_t length = 1;
  while (length < sql.size() && goes_on(length)) ++length;
  return {is_number ? Kind::number : Kind::word, take(sql, length)};
}

/// It may also strip the ends of `(a) OR (b)`, whose remains nothing here accepts.
Tokens unwrap(Tokens tokens) {
  while (tokens.size() > 2 && tokens.front().is("(") && tokens.back().is(")"))
    tokens = tokens.subspan(1, tokens.size() - 2);
  return tokens;
}

bool is_name(const Token& token) { return token.kind == Kind::word || token.kind == Kind::quoted_name; }

std::optional<Term> parse_literal(Tokens tokens) {
  if (tokens.size() == 2 && tokens[1].kind == Kind::number && (tokens[0].is("-") || tokens[0].is("+")))
    return Term{Term::Kind::number, (tokens[0].is("-") ? "-" : "") + tokens[1].text};
  if (tokens.size() != 1) return std::nullopt;
  const Token& token = tokens.front();
  if (token.is("true") || token.is("false")) return Term{Term::Kind::number, token.is("true") ? "1" : "0"};
  switch (token.kind) {
    case Kind::text: return Term{Term::Kind::text, token.text};
    case Kind::number: return Term{Term::Kind::number, token.text};
    case Kind::bytes: return Term{Term::Kind::bytes, token.text};
    default: return std::nullopt;
  }
}

std::optional<Comparison> parse_comparison(Tokens tokens) {
  const Term zero{Term::Kind::number, "0"};
  if (tokens.size() == 2 && tokens[0].is("not") && is_name(tokens[1])) return Comparison{tokens[1].text, "=", zero};
  if (tokens.empty() || !is_name(tokens[0])) return std::nullopt;
  const std::string& column = tokens[0].text;
  if (tokens.size() == 1) return Comparison{column, "<>", zero};
  if (const auto test = look_up(null_tests, tokens.subspan(1))) return Comparison{column, *test, std::nullopt};
  const auto op = look_up(operators, tokens.subspan(1, 1));
  const auto operand = parse_literal(tokens.subspan(2));
  return op && operand ? std::optional{Comparison{column, *op, operand}} : std::nullopt;
}

}  // namespace

bool Token::is(std::string_view keyword) const {
  return (kind == Kind::word || kind == Kind::symbol) && lower_case(text) == keyword;
}

std::vector<Token> tokenize(std::string_view sql) {
  std::vector<Token> tokens;
  while (!sql.empty()) {
    if (sql.starts_with("--")) {
      skip_past(sql, "\n");
    } else if (sql.starts_with("/*")) {
      skip_past(sql, "*/");
    } else if (std::isspace(static_cast<unsigned char>(sql.front())) != 0) {
      sql.remove_prefix(1);
    } else {
      tokens.push_back(take_token(sql));
    }
  }
  return tokens;
}

std::optional<Term> parse_default(Tokens tokens) {
  tokens = unwrap(tokens);
  if (auto literal = parse_literal(tokens)) return literal;
  if (auto pattern = look_up(clocks, tokens)) return Term{Term::Kind::clock, *pattern};
  // SQLite takes a name here as text.
  if (tokens.size() == 1 && is_name(tokens.front())) return Term{Term::Kind::text, tokens.front().text};
  return std::nullopt;
}

std::optional<std::vector<Comparison>> parse_conditions(Tokens tokens) {
  std::vector<Comparison> conditions;
  for (tokens = unwrap(tokens);;) {
    const auto end = std::ranges::find_if(tokens, [](const Token& token) { return token.is("and"); });
    const auto comparison = parse_comparison(unwrap({tokens.begin(), end}));
    if (!comparison) return std::nullopt;
    conditions.push_back(*comparison);
    if (end == tokens.end()) return conditions;
    tokens = {std::next(end), tokens.end()};
  }
}

}  // namespace rowtide::sqlite

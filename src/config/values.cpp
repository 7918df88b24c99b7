#include "config/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "change/converter.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

using namespace std::chrono_literals;

/// Calls `literal` and `placeholder` for the pieces of a text with `${...}` in it.
void split_template(const Yaml& node, const auto& literal, const auto& placeholder) {
  const std::string text = node.text();
  std::string_view rest = text;
  for (auto open = rest.find("${"); open != std::string_view::npos; open = rest.find("${")) {
    const auto close = rest.find('}', open);
    if (close == std::string_view::npos) node.reject("a ${ is not closed. Add the }");
    if (open != 0) literal(rest.substr(0, open));
    placeholder(std::string(rest.substr(open + 2, close - open - 2)));
    rest.remove_prefix(close + 1);
  }
  if (!rest.empty()) literal(rest);
}

constexpr std::string_view env_prefix = "env:";

const char* environment(const std::string& placeholder) {
  return ::secure_getenv(placeholder.substr(env_prefix.size()).c_str());
}

/// The type goes into SQL as it is, so it must be a type's name and nothing more.
bool is_type_name(std::string name) {
  if (const auto open = name.find('('); open != std::string_view::npos) {
    const auto close = name.find_first_not_of("0123456789,- ", open + 1);
    if (close == std::string_view::npos || name[close] != ')' || name.contains("--")) return false;
    name.erase(open, close - open + 1);
  }
  while (name.ends_with("[]")) name.resize(name.size() - 2);
  for (const std::string_view ending : {" precision", " varying", " with time zone", " without time zone"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  return !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string_view::npos;
}

PinnedType read_type(const Yaml& node) {
  const std::string name = lower_case(node.text());
  if (!is_type_name(name)) node.reject(fmt::format("`{}` is not the name of a PostgreSQL type", name));
  const SqlType type = SqlType::parse(name);
  return {type.is_array ? Type::other : type.family, name};
}

}  // namespace

Duration read_duration(const Yaml& node) {
  static const std::map<std::string_view, Duration> units{{"ns", 1ns}, {"us", 1us}, {"µs", 1us}, {"ms", 1ms},
                                                          {"s", 1s},   {"m", 1min}, {"h", 1h}};
  constexpr std::string_view digits = "0123456789.";
  const std::string text = node.text();
  std::chrono::duration<double, std::nano> total{};
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view number = rest.substr(0, rest.find_first_not_of(digits));
    rest.remove_prefix(number.size());
    const auto unit = units.find(rest.substr(0, rest.find_first_of(digits)));
    const auto amount = parse_number<double>(number);
    if (!amount || unit == units.end()) node.reject("expected a duration with a unit, such as 500ms, 10s or 1h30m");
    total += *amount * unit->second;
    rest.remove_prefix(unit->first.size());
  }
  if (total < 1ns || total > std::chrono::years{10}) node.reject("a duration must be above zero, and under ten years");
  return std::chrono::duration_cast<Duration>(total);
}

const std::chrono::time_zone* read_time_zone(const Yaml& node) {
  const std::string name = node.text();
  try {
    return name == "UTC" ? nullptr : std::chrono::locate_zone(name);
  } catch (const std::runtime_error&) {
    node.reject(fmt::format("`{}` is not a time zone. Give an IANA name, such as Europe/Berlin", name));
  }
}

Instant read_instant(const Yaml& node, const std::chrono::time_zone* zone) {
  const auto instant = instant_of(Value::text(node.text()), std::nullopt, zone);
  if (!instant) node.reject("expected a date or time, such as 2026-01-01 or 2026-01-01T09:30:00+02:00");
  return *instant;
}

std::string read_secret(const Yaml& node) {
  std::string secret;
  split_template(
      node, [&](std::string_view text) { secret += text; },
      [&](const std::string& placeholder) {
        if (!placeholder.starts_with(env_prefix)) node.reject("the only placeholder allowed here is ${env:NAME}");
        const char* value = environment(placeholder);
        if (value == nullptr)
          node.reject(fmt::format("the variable {} is not set. Export it", placeholder.substr(env_prefix.size())));
        secret += value;
      });
  return secret;
}

std::string read_address(const Yaml& node) {
  std::string address = read_secret(node);
  if (address.empty()) node.reject("this is empty. Give a path or a URL");
  return address;
}

Filter read_filter(const Yaml& node) {
  node.allow_keys({"column", "op", "value"});
  Filter filter{.column = node["column"].text(), .op = node["op"].one_of<FilterOp>(filter_op_names)};
  const Yaml value = node["value"];
  if (filter.op == FilterOp::is_null || filter.op == FilterOp::not_null) {
    if (value) value.reject("this operator takes no value. Remove it");
  } else if (filter.op == FilterOp::in || filter.op == FilterOp::not_in) {
    if (!value.is_list() || value.items().empty()) value.reject("this operator takes a list that is not empty");
    filter.values = value.texts();
  } else {
    filter.values = {value.text()};
  }
  return filter;
}

ExtraField read_extra_field(const Yaml& node, const std::string& instance) {
  using Kind = FieldPart::Kind;
  if (node.is_map()) node.allow_keys({"value", "type"});
  const Yaml value = node.is_map() ? node["value"] : node;
  ExtraField field{.type = value.text() == "${now}" ? PinnedType{Type::timestamptz, "timestamptz"}
                                                    : PinnedType{Type::text, "text"}};
  if (node.is_map() && node["type"]) field.type = read_type(node["type"]);

  const auto literal = [&](std::string_view text) {
    if (field.parts.empty() || field.parts.back().kind != Kind::literal) field.parts.emplace_back();
    field.parts.back().text += text;
  };
  constexpr std::string_view row_prefix = "row.";
  split_template(value, literal, [&](const std::string& placeholder) {
    if (placeholder == "now" || placeholder == "table") {
      field.parts.push_back({placeholder == "now" ? Kind::now : Kind::table, ""});
    } else if (placeholder.starts_with(row_prefix)) {
      field.parts.push_back({Kind::column, placeholder.substr(row_prefix.size())});
    } else if (placeholder.starts_with(env_prefix)) {
      const char* text = environment(placeholder);
      literal(text != nullptr ? text : "");
    } else if (placeholder == "source.instance") {
      literal(instance);
    } else {
      value.reject(fmt::format(
          "unknown placeholder ${{{}}}. There are now, table, source.instance, env:NAME and row.COLUMN", placeholder));
    }
  });

  if (field.parts.size() == 1 && field.parts[0].kind == Kind::literal &&
      !Converter(SqlType::parse(field.type.sql_type)).convert(Value::text(field.parts[0].text))) {
    value.reject(fmt::format("this value is no {}. Correct it, or its type", field.type.sql_type));
  }
  return field;
}

ColumnType read_column_type(const Yaml& node) {
  // Julian day zero is noon on 24 November 4714 BC.
  static const std::map<std::string, TimeUnit> units{{"epoch_s", {1s}},
                                                     {"epoch_ms", {1ms}},
                                                     {"epoch_us", {1us}},
                                                     {"epoch_ns", {1ns}},
                                                     {"julian", {24h, -2440587.5L * 24h}}};
  const std::string name = lower_case(node.text());
  if (const auto unit = units.find(name); unit != units.end())
    return {{Type::timestamptz, "timestamptz"}, unit->second};
  if (name.starts_with("epoch")) node.reject("the units are epoch_s, epoch_ms, epoch_us, epoch_ns and julian");
  static const std::map<std::string, FractionalMicroseconds> duration_units{
      {"duration_s", 1s}, {"duration_ms", 1ms}, {"duration_us", 1us}, {"duration_ns", 1ns}, {"duration_ticks", 100ns}};
  if (const auto unit = duration_units.find(name); unit != duration_units.end())
    return {{Type::other, "interval"}, std::nullopt, unit->second};
  if (name.starts_with("duration_"))
    node.reject("the units are duration_s, duration_ms, duration_us, duration_ns and duration_ticks");
  return {read_type(node)};
}

}  // namespace rowtide

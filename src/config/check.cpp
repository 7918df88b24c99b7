#include "config/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "catalog/drift.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

class RulesCheck {
 public:
  RulesCheck(const Plan& plan, const TableSchema& table, Findings& findings)
      : plan_(plan), table_(table), rules_(plan.rules(table.name)), findings_(findings) {}

  void columns_exist() {
    for (const Filter& filter : rules_.filters) require(filter.column, "a filter");
    if (rules_.has_window()) require(rules_.entry.time_column, "`since` or `until`");
    for (const std::string& column : rules_.include_columns) require(column, "include_columns");
    for (const auto& typed : rules_.types) require(typed.first, "`types`");
  }

  void exclusions() {
    std::vector<std::string> needed = rules_.entry.key.empty() ? table_.key_names() : rules_.entry.key;
    if (rules_.entry.cursor) needed.push_back(rules_.entry.cursor->column);
    for (const std::string& column : needed) {
      if (!rules_.selects(column)) error(column, "a key or cursor column is excluded", "Let it through");
    }
    for (const std::string& excluded : rules_.exclude_columns) {
      if (table_.find(excluded)) continue;
      // Letting that pass would copy the very column that the user wants kept back.
      for (const ColumnSchema& column : table_.columns) {
        if (rules_.selects(column.name) && lower_case(column.name) == lower_case(excluded)) {
          error(column.name, fmt::format("exclude_columns spells it {}", excluded), "Use the same case");
        }
      }
    }
  }

  void extra_fields() {
    const auto is_copied = [&](const std::string& column) { return table_.find(column) && rules_.selects(column); };
    if (!plan_.instance.empty() && is_copied(plan_.instance_column)) {
      error(plan_.instance_column, "the instance's column has this name", "Exclude the source's column");
    }
    for (const auto& [name, field] : rules_.extra_fields) {
      if (is_copied(name)) error(name, "an extra field has the name of this column", "Rename the field");
      for (const FieldPart& part : field.parts) {
        if (part.kind == FieldPart::Kind::column && !is_copied(part.text)) {
          error(part.text, fmt::format("the extra field {} uses a column that is missing or excluded", name),
                "Correct the field");
        }
      }
    }
  }

 private:
  void error(const std::string& column, std::string problem, std::string advice) {
    findings_.push_back({Severity::error, table_.name, column, std::move(problem), std::move(advice)});
  }

  void require(const std::string& column, std::string_view user) {
    if (!table_.find(column))
      error(column, fmt::format("{} names a column that the table lacks", user), "Correct the configuration");
  }

  const Plan& plan_;
  const TableSchema& table_;
  const TableRules& rules_;
  Findings& findings_;
};

}  // namespace

Findings check_rules(const Plan& plan, const Schema& schema) {
  Findings findings;
  for (const auto& [name, table] : schema) {
    if (!plan.rules(name).enabled) continue;
    RulesCheck check(plan, table, findings);
    check.columns_exist();
    check.exclusions();
    check.extra_fields();
  }
  return findings;
}

Findings check_source(const Plan& plan, const Schema& schema) {
  Findings findings = check_rules(plan, schema);
  std::set<std::string> tracked;
  for (const auto& [name, table] : schema) {
    if (!plan.rules(name).enabled) {
      if (!plan.catalog_name.empty() && !plan.selected_by_flag && !plan.tables.contains(name)) {
        findings.push_back({Severity::warning, name, "",
                            fmt::format("the catalog {} does not list it, so it is not copied", plan.catalog_name),
                            "To copy it, set `enabled: true` for it under `tables`"});
      }
      continue;
    }
    // A child depends on its parent's class, even if the parent is not copied.
    for (auto next = schema.find(name); next != schema.end() && tracked.insert(next->first).second;) {
      const TableRules& rules = plan.rules(next->first);
      const auto& cursor = rules.entry.cursor;
      find_drift(next->second, rules.entry, schema, cursor && rules.time_unit(cursor->column), findings);
      next = rules.entry.parent ? schema.find(rules.entry.parent->table) : schema.end();
    }
  }
  for (const auto& [name, rules] : plan.tables) {
    if (rules.enabled && !rules.entry.provisional && !schema.contains(name) &&
        !std::ranges::contains(plan.named_tables, name)) {
      findings.push_back({Severity::warning, name, "", "the catalog lists it, but the database lacks it",
                          "It is copied if it appears"});
    }
  }
  return findings;
}

Findings check_selection(const Plan& plan, const Schema& schema) {
  Findings findings;
  for (const std::string& name : plan.named_tables) {
    if (!schema.contains(name))
      findings.push_back({Severity::error, name, "", "the database has no such table", "Check the spelling and case"});
  }
  const auto is_enabled = [&](const auto& table) { return plan.rules(table.first).enabled; };
  if (findings.empty() && !schema.empty() && std::ranges::none_of(schema, is_enabled) &&
      std::ranges::none_of(plan.tables, is_enabled)) {
    findings.push_back({Severity::error, "", "", "no table is enabled", "Set `enabled: true` for one"});
  }
  const auto has_window = [&](const auto& table) { return plan.rules(table.first).has_window(); };
  if ((plan.other_tables.since || plan.other_tables.until) && std::ranges::none_of(schema, has_window)) {
    findings.push_back({Severity::warning, "", "", "`since` and `until` apply to no table",
                        "Set `time_column` for the tables to limit"});
  }
  return findings;
}

void throw_if_errors(const Findings& findings, ErrorKind kind) {
  std::vector<std::string> errors;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::error) errors.push_back(finding.text());
  }
  if (!errors.empty()) fail(kind, "{}", fmt::join(errors, "; "));
}

}  // namespace rowtide

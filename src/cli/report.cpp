#include "cli/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <list>

#include "change/json_text.hpp"
#include "change/text.hpp"
#include "change/time_text.hpp"
#include "observe/log.hpp"

namespace rowtide::cli {
namespace {

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> names{"error", "warning", "note"};
  return names.at(static_cast<std::size_t>(severity));
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, clean_text(text));
  return json;
}

std::string json_or_null(std::string_view text) { return text.empty() ? "null" : json_string(text); }

std::string json_time(std::optional<Instant> time) {
  if (!time) return "null";
  std::string text;
  append_time(text, *time);
  return json_string(text + 'Z');
}

Exit report(const Findings& found, bool json) {
  std::list<Finding> findings(found.begin(), found.end());
  findings.sort([](const Finding& one, const Finding& other) { return one.severity < other.severity; });
  const auto count = [&](Severity severity) {
    return static_cast<std::uint64_t>(std::ranges::count(findings, severity, &Finding::severity));
  };
  const std::uint64_t errors = count(Severity::error);
  if (json) {
    std::vector<std::string> items;
    for (const Finding& finding : findings) {
      items.push_back(fmt::format(R"({{"severity":"{}","table":{},"column":{},"message":{},"advice":{}}})",
                                  name_of(finding.severity), json_or_null(finding.table), json_or_null(finding.column),
                                  json_or_null(log::printable(finding.problem)), json_or_null(finding.advice)));
    }
    fmt::print(R"({{"ok":{},"errors":{},"warnings":{},"findings":[{}]}})"
               "\n",
               errors == 0, errors, count(Severity::warning), fmt::join(items, ","));
  } else {
    for (const Finding& finding : findings)
      fmt::print("{:8} {}\n", name_of(finding.severity), log::printable(finding.text()));
    fmt::print("{}, {}, {}\n", log::count(errors, "error"), log::count(count(Severity::warning), "warning"),
               log::count(count(Severity::note), "note"));
  }
  return errors == 0 ? Exit::done : Exit::failed;
}

}  // namespace rowtide::cli

// Reads what the program says about itself.
#pragma once

#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "support/program.hpp"

namespace rowtide::test {

using Json = nlohmann::json;

/// The result of a command that must succeed.
inline Json result_of(const Outcome& outcome) {
  if (outcome.status != 0) throw std::runtime_error(outcome.log);
  return Json::parse(outcome.out);
}

/// Throws unless every line is JSON, which includes being UTF-8.
inline std::vector<Json> json_lines(const std::string& text) {
  std::vector<Json> parsed;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) parsed.push_back(Json::parse(line));
  return parsed;
}

/// The program on a terminal, whose whole screen is then the process's `out`.
inline Words on_terminal(const Words& arguments) {
  std::string line = "exec '" + (get_build_directory() / "rowtide").string() + "'";
  for (const std::string& word : arguments) line += " '" + word + "'";
  return {"script", "--quiet", "--return", "--command", line, "/dev/null"};
}

}  // namespace rowtide::test

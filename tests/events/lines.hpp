// Reads JSON lines as a consumer would.
#pragma once

#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/program.hpp"
#include "support/sqlite.hpp"

namespace rowtide::test {

using Json = nlohmann::json;
using Lines = std::vector<Json>;

/// Throws unless every line is whole, and JSON.
inline Lines parse_lines(const std::string& text) {
  if (!text.empty() && text.back() != '\n') throw std::runtime_error("the last line is torn");
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(Json::parse(line));
  return lines;
}

/// Each event in short, such as `insert 1, truncate`, with a star for one of the first copy.
inline std::string outline(const Lines& events) {
  std::string text;
  for (const Json& event : events) {
    text += (text.empty() ? "" : ", ") + event["operation"].get<std::string>();
    for (const Json& part : event["primary_key"]) text += ' ' + part.dump();
    if (event["metadata"].value("snapshot", false)) text += '*';
  }
  return text;
}

/// A fixture that streams `app` to `file`.
class EventFileTest : public PipelineTest {
 protected:
  [[nodiscard]] std::string source_address() const override { return app.path(); }
  [[nodiscard]] std::string target_address() const override { return file; }

  [[nodiscard]] Lines events() const { return parse_lines(read_file(file)); }

  /// The events that `sync --once` adds to the file.
  Lines added(const Words& flags = {}) {
    const std::size_t before = std::filesystem::exists(file) ? read_file(file).size() : 0;
    EXPECT_TRUE(succeeded(once(flags)));
    return parse_lines(read_file(file).substr(before));
  }

  /// A file in the only pipeline's state directory.
  [[nodiscard]] std::filesystem::path state(const std::string& name) const {
    return std::filesystem::directory_iterator(directory / "state/rowtide")->path() / name;
  }

  Sqlite app{directory / "app.db"};
  std::filesystem::path file = directory / "out.jsonl";
};

}  // namespace rowtide::test

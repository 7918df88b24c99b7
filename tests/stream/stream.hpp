#pragma once

#include "events/lines.hpp"

namespace rowtide::test {

/// A fixture that streams the database `source` to `file`.
class StreamTest : public EventFileTest {
 protected:
  [[nodiscard]] std::string source_address() const override { return source.url(); }

  /// The outline of the file, once it is `expected`.
  std::string await_outline(const std::string& expected) {
    std::string found;
    static_cast<void>(wait_until([&] {
      const std::string text = read_file(file);
      return (found = outline(parse_lines(text.substr(0, text.rfind('\n') + 1)))) == expected;
    }));
    return found;
  }

  std::string slots_and_publications() {
    return source(
        "SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()), count(*) FROM "
        "pg_publication");
  }

  Postgres source;
};

}  // namespace rowtide::test

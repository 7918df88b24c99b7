#pragma once

#include "support/program.hpp"
#include "support/sqlite.hpp"

namespace rowtide::test {

/// A fixture that mirrors `app` into `target`.
class MirrorTest : public PipelineTest {
 protected:
  [[nodiscard]] std::string source_address() const override { return app.path(); }
  [[nodiscard]] std::string target_address() const override { return target.url(); }

  /// `sync --once` succeeds, and leaves the copy equal to the source.
  testing::AssertionResult mirrors(const Words& flags = {}) {
    const Outcome outcome = once(flags);
    if (outcome.status != 0) return succeeded(outcome);
    const std::string found = difference(app, target, schema);
    return testing::AssertionResult(found.empty()) << found << '\n' << outcome.log;
  }

  /// A running `sync` makes the copy equal to the source.
  testing::AssertionResult converges(const Process& follower) {
    std::string found;
    const bool equal = wait_until([&] { return (found = difference(app, target, schema)).empty(); });
    return testing::AssertionResult(equal) << found << '\n' << follower.log();
  }

  /// The types of a table's columns, in order.
  std::string types_of(const std::string& table) {
    return target(
        "SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute "
        "WHERE attnum > 0 AND NOT attisdropped AND attrelid = '" +
        table + "'::regclass");
  }

  Sqlite app{directory / "app.db"};
  Postgres target;
  std::string schema = "public";
};

}  // namespace rowtide::test

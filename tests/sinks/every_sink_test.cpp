// What a sink must do, whatever its target and its source.
#include <fmt/core.h>

#include <thread>

#include "sinks/target.hpp"
#include "support/random.hpp"

namespace rowtide::test {

Rows parse_rows(const std::string& text) {
  Rows rows;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) rows[std::stoi(line)] = line.substr(line.find('|') + 1);
  return rows;
}

Rows EventTarget::rows(const std::string& schema, const std::string& table) {
  Rows rows;
  std::map<std::string, Json> seen;
  for (const Json& event : events(schema, table)) {
    const Json change{event["operation"], event["primary_key"], event["new_values"]};
    if (const auto [first, is_new] = seen.emplace(event["event_id"], change); !is_new) {
      EXPECT_EQ(first->second, change) << "two changes have one id";
    } else if (event["operation"] == "truncate") {
      rows.clear();
    } else {
      rows.erase(event["primary_key"]["id"]);
      if (event["operation"] != "delete") rows[event["new_values"]["id"]] = event["new_values"]["body"];
    }
  }
  return rows;
}

void EverySink::SetUp() {
  if (std::get<1>(GetParam()) == "postgres") postgres_.emplace();
  source("CREATE TABLE t(id integer PRIMARY KEY, body text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')");
}

std::unique_ptr<Process> EverySink::start_sync() const {
  Words words = target->flags();
  words.insert(words.begin(), "sync");
  return start(command(words));
}

testing::AssertionResult EverySink::delivers() {
  const Outcome outcome = once(target->flags());
  target->note(outcome);
  return succeeded(outcome);
}

Rows EverySink::source_rows(const std::string& from) { return parse_rows(source("SELECT id, body FROM " + from)); }

namespace {

TEST_P(EverySink, CopiesThenTakesEachKindOfChangeAndNothingTwice) {
  ASSERT_TRUE(delivers());
  EXPECT_EQ(target->rows(schema(), "t"), source_rows("t"));
  source(R"(INSERT INTO t VALUES (4, 'd'); UPDATE t SET body = 'x' WHERE id = 1; DELETE FROM t WHERE id = 2;
            UPDATE t SET id = 30 WHERE id = 3; UPDATE t SET body = 'y' WHERE id = 30)");
  ASSERT_TRUE(delivers());
  EXPECT_EQ(target->rows(schema(), "t"), (Rows{{1, "x"}, {4, "d"}, {30, "y"}}));
  const std::size_t writes = target->writes(schema(), "t");
  ASSERT_TRUE(delivers());
  EXPECT_EQ(target->writes(schema(), "t"), writes);
}

TEST_P(EverySink, FollowsNewTablesAndColumnsWithAnyTextInThem) {
  ASSERT_TRUE(delivers());
  const std::string name = "a b.*>\"é";
  source("ALTER TABLE t ADD COLUMN more text; UPDATE t SET body = '" + std::string(300'000, 'x') + "' WHERE id = 1");
  source("CREATE TABLE " + quote_name(name) + R"((id integer PRIMARY KEY, body text))");
  source("INSERT INTO " + quote_name(name) + R"( VALUES (1, '''"\; --é😀'))");
  ASSERT_TRUE(delivers());
  EXPECT_TRUE(target->rows(schema(), "t") == source_rows("t"));
  EXPECT_EQ(target->rows(schema(), name), source_rows(quote_name(name)));
}

TEST_P(EverySink, AppliesFiltersColumnListsAndExtraFields) {
  source(
      "CREATE TABLE u(id integer PRIMARY KEY, body text, n integer); INSERT INTO u VALUES (1, 'secret', 5), (2, '', "
      "6)");
  configure(R"(
tables:
  u:
    exclude_columns: [body]
    filters: [{column: id, op: lt, value: 2}]
    extra_fields: {body: "n is ${row.n}"})");
  ASSERT_TRUE(delivers());
  source("INSERT INTO u VALUES (0, 'secret', 7), (3, '', 8)");
  ASSERT_TRUE(delivers());
  EXPECT_EQ(target->rows(schema(), "u"), (Rows{{0, "n is 7"}, {1, "n is 5"}}));
}

TEST_P(EverySink, ShutsOutASecondRunAndStopsAtASignal) {
  const auto follower = follow(target->flags());
  EXPECT_TRUE(failed(once(target->flags()), 1, {"another rowtide"}));
  const Outcome outcome = follower->stop();
  target->note(outcome);
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(target->rows(schema(), "t"), source_rows("t"));
}

TEST_P(EverySink, LosesNothingToKills) {
  Random random(1);
  ASSERT_TRUE(delivers());
  for (int life = 1; life <= 8; ++life) {
    const auto follower = start_sync();
    for (int steps = random.below(4 * life); steps >= 0; --steps) {
      source(
          fmt::format("DELETE FROM t WHERE id IN ({0}, {1}); INSERT INTO t VALUES ({0}, 'new {2}'); "
                      "UPDATE t SET body = 'life {3}' WHERE id % 5 = {2} % 5",
                      random.below(40), random.below(40), steps, life));
      std::this_thread::sleep_for(std::chrono::milliseconds{random.below(20)});
    }
    const Outcome outcome = follower->stop(SIGKILL);
    target->note(outcome);
    ASSERT_TRUE(failed(outcome, 128 + SIGKILL, {}));
  }
  ASSERT_TRUE(delivers());
  EXPECT_EQ(target->rows(schema(), "t"), source_rows("t"));
}

Lines of_table(Lines events, const std::string& table) {
  std::erase_if(events, [&](const Json& event) { return event["table"] != table; });
  return events;
}

class FileTarget final : public EventTarget {
 public:
  [[nodiscard]] std::string address() const override { return directory_ / "out.jsonl"; }
  Lines events(const std::string& /*schema*/, const std::string& table) override {
    return of_table(parse_lines(read_file(address())), table);
  }

 private:
  TemporaryDirectory directory_;
};

class StdoutTarget final : public EventTarget {
 public:
  [[nodiscard]] std::string address() const override { return "-"; }
  [[nodiscard]] Words flags() const override { return {"--name", "reader"}; }
  void note(const Outcome& outcome) override { out_ += outcome.out.substr(0, outcome.out.rfind('\n') + 1); }
  Lines events(const std::string& /*schema*/, const std::string& table) override {
    return of_table(parse_lines(out_), table);
  }

 private:
  std::string out_;
};

INSTANTIATE_TEST_SUITE_P(Local, EverySink,
                         suite_for(kind<TableTarget>("postgres"), kind<FileTarget>("file"),
                                   kind<StdoutTarget>("stdout")),
                         pair_name);

}  // namespace
}  // namespace rowtide::test

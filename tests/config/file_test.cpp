// Reading the configuration file, writing one with `init`, and the wake socket.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <regex>

#include "change/file.hpp"
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

class ConfigFile : public MirrorTest {
 protected:
  ConfigFile() {
    app("CREATE TABLE t(id INTEGER PRIMARY KEY AUTOINCREMENT, status TEXT, token TEXT, at DATETIME);"
        "INSERT INTO t VALUES (1, 'done', 'hush', 1700000000)");
  }

  void expect_refused(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [yaml, complaint] : cases) {
      configure(yaml);
      EXPECT_TRUE(failed(once(), 2, {complaint})) << yaml;
    }
    EXPECT_EQ(target("SELECT to_regclass('t')"), "");
  }
};

TEST_F(ConfigFile, CrlfAndAByteOrderMarkChangeNothing) {
  configure(
      "\xef\xbb\xbftables:\r\n  t:\r\n    include_columns:\r\n      - id\r\n    extra_fields:\r\n      a: b c\r\n");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("TABLE t"), "1|b c");
}

TEST_F(ConfigFile, MistakesAreRefusedWithTheirLine) {
  expect_refused({{"sync:\n  audit: off\n  intervall: 1s", "line 3: sync.intervall: unknown key"},
                  {"tables:\r\n  t: {}\r\n\r\n  t: {}", "line 4: tables.t: this key is given twice"},
                  {"sync:\n  interval: 10", "line 2: sync.interval: expected a duration"},
                  {"defaults:\n  since: 01/02/2026", "line 2: defaults.since: expected a date"},
                  {"defaults: {since: 2026-02-01, until: 2026-01-01}", "must be before `until`"},
                  {"defaults:\n  deletes: yes", "line 2: defaults.deletes: `yes` is not one of"},
                  {"defaults:\n  filters:\n  - {column: id, op: in, value: 1}", "line 3"},
                  {"defaults:\n  exclude_columns: token, at", "line 2: defaults.exclude_columns: write a list"},
                  {"defaults: {extra_fields: {a: '${today}'}}", "unknown placeholder ${today}"},
                  {"tables: {t: {types: {at: 'two words'}}}", "not the name of a PostgreSQL type"},
                  {"sync: {}\n---\nsync: {}", "line 3: a second YAML document"},
                  {"sync:\n\taudit: [", "not valid YAML"}});
}

TEST_F(ConfigFile, RulesThatDoNotFitTheDatabaseCopyNothing) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"tables: {T: {enabled: true}}", "no such table"},
      {"defaults: {exclude_columns: [Token]}", "t.token: exclude_columns spells it Token"},
      {"defaults: {exclude_columns: [id]}", "t.id: a key or cursor column is excluded"},
      {"defaults: {exclude_columns: [token], extra_fields: {a: '${row.token}'}}", "missing or excluded"},
      {"defaults: {extra_fields: {status: x}}", "t.status: an extra field has the name"}};
  for (const auto& [yaml, complaint] : cases) {
    configure(yaml);
    EXPECT_THAT(once().log, HasSubstr(complaint));
    EXPECT_EQ(target("SELECT to_regclass('t')"), "") << yaml;
  }
}

TEST_F(ConfigFile, MergedKeysYieldToATablesOwn) {
  app("CREATE TABLE u(id INTEGER PRIMARY KEY, token TEXT); INSERT INTO u VALUES (1, 'hush')");
  configure(
      "tables:\n  t: &base {exclude_columns: [token], extra_fields: {a: x}}\n"
      "  u: {<<: *base, extra_fields: {a: y}}");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("TABLE u"), "1|y");
  configure("sync: &self {<<: *self}");
  EXPECT_TRUE(failed(once(), 2, {"line 1"}));
}

TEST_F(ConfigFile, AddressesExpandVariablesAndFlagsWin) {
  write_file(directory / "rowtide.yaml", "source: {dsn: '${env:NO_SUCH}'}");
  EXPECT_TRUE(failed(run({"backfill"}), 2, {"line 1", "NO_SUCH is not set"}));
  std::filesystem::create_directory(directory / "state");
  write_file(
      directory / "rowtide.yaml",
      "source: {dsn: 'sqlite:${env:XDG_STATE_HOME}/../app.db'}\ntarget: {schema: a, dsn: '" + target.url() + "'}");
  ASSERT_TRUE(succeeded(run({"backfill", "--schema", "b"})));
  EXPECT_EQ(difference(app, target, "b"), "");
}

TEST_F(ConfigFile, InitPrintsOneThatWorksWithOrWithoutItsSuggestions) {
  app(R"(CREATE TABLE "a: #b"(id INTEGER PRIMARY KEY, updated_at TEXT); CREATE TABLE "null"(v); CREATE TABLE "<<"(v))");
  const std::string printed = run(command({"init"})).out;
  EXPECT_THAT(printed, HasSubstr("# class: open_row"));
  EXPECT_THAT(printed, HasSubstr("# class: mutable"));
  write_file(directory / "rowtide.yaml", printed);
  ASSERT_TRUE(succeeded(run({"backfill"})));
  EXPECT_EQ(difference(app, target), "");
  write_file(directory / "rowtide.yaml", std::regex_replace(printed, std::regex("    # ( *[a-z]+:)"), "    $1"));
  ASSERT_TRUE(succeeded(run({"backfill"})));
  EXPECT_EQ(target("SELECT at FROM t"), "2023-11-14 22:13:20+00");
}

TEST_F(ConfigFile, InitKeepsAPasswordOut) {
  const Outcome outcome = run({"init", app.path(), target.url() + "&password=hush"});
  EXPECT_THAT(outcome.out, HasSubstr("${env:ROWTIDE_TARGET}"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("hush")));
}

TEST_F(ConfigFile, AnEventOnTheWakeSocketCutsTheIntervalShort) {
  const std::string path = directory / "wake.sock";
  configure("source: {wake: 'unix://" + path + "'}\nsync: {interval: 1h}");
  const auto follower = follow();
  ASSERT_TRUE(follower->logs("the wake socket " + path + " is not usable"));

  const File listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), path);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(std::data(address.sun_path), sizeof(address.sun_path) - 1);
  // NOLINTNEXTLINE(*-reinterpret-cast): the socket interface takes every address as a sockaddr.
  ASSERT_EQ(::bind(listener.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  ASSERT_EQ(::listen(listener.descriptor(), 1), 0);
  app("INSERT INTO t(id) VALUES (2)");
  int accepted = -1;
  ASSERT_TRUE(wait_until([&] { return (accepted = ::accept(listener.descriptor(), nullptr, nullptr)) >= 0; }));
  const File stream(accepted, path);
  std::array<char, 256> request{};
  ASSERT_GT(::read(accepted, request.data(), request.size() - 1), 0);
  EXPECT_THAT(request.data(), testing::StartsWith("GET /events/stream "));
  EXPECT_EQ(target("SELECT count(*) FROM t"), "1");
  const std::string reply = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {}\n\n";
  ASSERT_GT(::write(accepted, reply.data(), reply.size()), 0);
  EXPECT_TRUE(converges(*follower));
}

}  // namespace
}  // namespace rowtide::test

#include <fmt/core.h>
#include <httplib.h>

#include <thread>

#include "support/mirror.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

constexpr const char* loopback = "127.0.0.1";

template <typename Pipeline>
class MetricsOf : public Pipeline {
 protected:
  [[nodiscard]] Words flags() const { return {"--metrics", fmt::format("{}:{}", loopback, port_)}; }

  [[nodiscard]] httplib::Response get(const std::string& path) const {
    const httplib::Result result = httplib::Client(loopback, port_).Get(path);
    return result ? *result : httplib::Response{};
  }

  /// Nothing if there is no such series.
  [[nodiscard]] std::optional<double> value(const std::string& name, const std::string& table = "") const {
    const std::string series =
        fmt::format("\nrowtide_{}{{instance=\"\"{}}} ", name, table.empty() ? "" : ",table=\"" + table + '"');
    const std::string text = get("/metrics").body;
    const auto found = text.find(series);
    return found == std::string::npos ? std::nullopt : std::optional{std::stod(text.substr(found + series.size()))};
  }

 private:
  int port_ = free_port();
};

using SqliteMetrics = MetricsOf<MirrorTest>;
using PostgresMetrics = MetricsOf<ReplicaTest>;
using EventMetrics = ProgramTest;

TEST_F(SqliteMetrics, TablesStartAtZeroAndCountWhatIsWrittenAndRefused) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
  target("CREATE TABLE t(id int PRIMARY KEY CHECK (id > 0))");
  ASSERT_TRUE(mirrors());
  const auto follower = follow(flags());
  EXPECT_EQ(get("/metrics").get_header_value("Content-Type"), "text/plain; version=0.0.4; charset=utf-8");
  EXPECT_EQ(value("table_rows_written_total", "t"), 0);
  EXPECT_EQ(value("retained_wal_bytes"), std::nullopt);
  app("INSERT INTO t VALUES (2), (3), (-4)");
  EXPECT_TRUE(wait_until([&] { return value("table_rows_written_total", "t") == 2; }));
  EXPECT_EQ(value("table_rows_quarantined_total", "t"), 1);
  EXPECT_TRUE(wait_until([&] { return value("lag_seconds") == 0 && value("table_lag_seconds", "t") == 0; }));
}

TEST_F(SqliteMetrics, ACatalogsPrefixGivesPgsinksNames) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  write_file(directory / "own.yaml",
             "schema_version: 1\nname: own\ndefaults: {metrics_prefix: pgsink}\ntables: [{name: t, class: snapshot}]");
  configure("source: {instance: a, catalog: own.yaml}");
  const auto follower = follow(flags());
  const std::string text = get("/metrics").body;
  for (const char* name : {"up", "uptime_seconds", "last_pass_duration_seconds", "seconds_since_last_pass",
                           "passes_total", "pass_errors_total", "rows_written_total", "rows_quarantined_total"}) {
    EXPECT_THAT(text, HasSubstr(fmt::format("\npgsink_{}{{instance=\"a\"}} ", name)));
  }
  for (const char* name : {"rows_written_total", "rows_quarantined_total", "lag_seconds"})
    EXPECT_THAT(text, HasSubstr(fmt::format("\npgsink_table_{}{{instance=\"a\",table=\"t\"}} ", name)));
}

TEST_F(SqliteMetrics, ALostTargetIsUnreadyButHealthyAndTheLagGrows) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  Server server(Words{});
  const auto follower = start({"sync", app.path(), server.url("postgres"), "--metrics", flags().back()});
  ASSERT_TRUE(follower->logs("following"));
  EXPECT_EQ(get("/readyz").status, 200);
  server.crash();
  app("INSERT INTO t VALUES (1)");
  EXPECT_TRUE(wait_until([&] { return value("lag_seconds") > 1 && value("pass_errors_total") > 1; }));
  EXPECT_EQ(get("/readyz").status, 503);
  EXPECT_THAT(get("/readyz").body, HasSubstr("connect"));
  EXPECT_EQ(get("/healthz").status, 200);
  EXPECT_EQ(value("up"), 0);
  server.start();
  EXPECT_TRUE(wait_until([&] { return get("/readyz").status == 200 && value("lag_seconds") == 0; }));
}

TEST_F(SqliteMetrics, APortInUseIsAnError) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  const auto follower = follow(flags());
  EXPECT_TRUE(failed(run({"sync", app.path(), "out.jsonl", "--metrics", flags().back()}), 1, {"port is in use"}));
  EXPECT_TRUE(failed(run(command({"sync", "--metrics", "9847"})), 2, {"HOST:PORT"}));
}

TEST_F(SqliteMetrics, NamesStayInsideTheirLabels) {
  app("CREATE TABLE [a\"} 1\n\\\xff](id INTEGER PRIMARY KEY)");
  const auto follower = start({"sync", app.path(), "out.jsonl", "--metrics", flags().back()});
  ASSERT_TRUE(follower->logs("following"));
  EXPECT_EQ(value("table_rows_written_total", R"(a\"} 1\n\\\\xff)"), 0) << get("/metrics").body;
}

TEST_F(PostgresMetrics, TheLagIsMeasuredAndTheRetainedWalShown) {
  source("CREATE TABLE t(id int PRIMARY KEY)");
  ASSERT_TRUE(replicates());
  const auto follower = follow(flags());
  EXPECT_EQ(value("table_rows_written_total", "t"), 0);
  EXPECT_TRUE(wait_until([&] { return value("retained_wal_bytes") > 0; }));
  target("BEGIN; LOCK t");
  source("INSERT INTO t VALUES (1)");
  EXPECT_TRUE(wait_until([&] { return value("lag_seconds") > 2; }));
  target("COMMIT");
  EXPECT_TRUE(wait_until([&] { return value("rows_written_total") == 1; }));
}

TEST_F(EventMetrics, AnIdlePostgresSourceHasNoLag) {
  // Any write to a shared server would move the end of its log.
  Server quiet(Words{"fsync=off"});
  Postgres source(quiet);
  source("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  const int port = free_port();
  const auto follower = start({"sync", source.url(), "out.jsonl", "--metrics", fmt::format("{}:{}", loopback, port)});
  ASSERT_TRUE(follower->logs("following"));
  EXPECT_TRUE(wait_until([&] {
    const std::string text = httplib::Client(loopback, port).Get("/metrics")->body;
    return text.contains("retained_wal_bytes") && text.contains("rowtide_lag_seconds{instance=\"\"} 0.000");
  }));
}

}  // namespace
}  // namespace rowtide::test

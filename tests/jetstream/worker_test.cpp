#include "jetstream/worker.hpp"

#include <fmt/core.h>

#include "change/bytes.hpp"
#include "sources/jetstream/backlog.hpp"
#include "support/random_writer.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

class Worker : public WorkerTest {
 protected:
  void SetUp() override {
    app("CREATE TABLE t(id INTEGER PRIMARY KEY, body); CREATE TABLE u(id INTEGER PRIMARY KEY)");
    app("INSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (1)");
  }

  /// The target has the columns and rows of `direct`.
  testing::AssertionResult equals(Sql& direct) {
    direct("DROP SCHEMA IF EXISTS rowtide CASCADE");
    const std::string types = R"(
      SELECT table_schema, table_name, column_name, udt_name, is_nullable, numeric_scale, generation_expression
      FROM information_schema.columns WHERE table_schema !~ '^(pg_|information_schema|rowtide)' ORDER BY 1, 2, ordinal_position)";
    const std::string found = difference(direct, target);
    return testing::AssertionResult(found.empty() && direct(types) == target(types)) << found << target(types);
  }
};

TEST_F(Worker, WritesWhatADirectRunFromSqliteDoes) {
  Postgres direct;
  configure(
      "target: {schema: shop}\ntables: {u: {deletes: keep}, v: {types: {at: epoch_s}, extra_fields: {x: '${table}'}}}");
  app(R"(CREATE TABLE v(k TEXT, at, day DATE, doc JSON, raw BLOB, flag BOOL, open, PRIMARY KEY (k));
         INSERT INTO v VALUES ('a' || char(0), 5, '2020-01-01', '{"a": 1}', x'00ff', 't', NULL))");
  for (const char* step : {"SELECT 1", "DELETE FROM u; UPDATE v SET open = 1, day = '2020-01-01 10:00'",
                           "INSERT INTO v(k, flag, open) VALUES ('b', 'maybe', 1.5)", "INSERT INTO v(k) VALUES (NULL)",
                           "ALTER TABLE v ADD n INT DEFAULT 7; ALTER TABLE v DROP raw; UPDATE t SET body = x'01'"}) {
    app(step);
    ASSERT_TRUE(publishes(app.path(), {"-c", "test.yaml"}));
    ASSERT_TRUE(succeeded(run({"sync", "--once", app.path(), direct.url(), "-c", "test.yaml"})));
  }
  ASSERT_TRUE(succeeded(run({"sync", "--once", cluster.url(), target.url()})));
  EXPECT_TRUE(equals(direct));
  EXPECT_EQ(target("SELECT count(*) FROM shop.u"), "1");
}

TEST_F(Worker, WritesWhatADirectRunFromPostgresDoes) {
  Postgres source;
  Postgres direct;
  source(R"(CREATE SCHEMA s; CREATE TYPE s.mood AS ENUM ('ok');
            CREATE TABLE s.p(id int PRIMARY KEY, m s.mood, a numeric(5,2)[], j json, big text, twice int GENERATED ALWAYS AS (id * 2) STORED);
            ALTER TABLE s.p ALTER big SET STORAGE external; CREATE TABLE keyless(n int); ALTER TABLE keyless REPLICA IDENTITY FULL)");
  for (const char* step :
       {R"(INSERT INTO s.p VALUES (1, 'ok', '[0:1]={1,NULL}', E'{\n}', repeat('x', 3000000));
          INSERT INTO keyless VALUES (1), (1))",
        "ALTER TYPE s.mood ADD VALUE 'new'",
        "UPDATE s.p SET m = 'new', id = 2; DELETE FROM keyless WHERE ctid = '(0,1)'",
        "ALTER TABLE s.p RENAME j TO doc; ALTER TABLE s.p ADD n int DEFAULT 3; INSERT INTO s.p(id) VALUES (3)",
        "ALTER TABLE s.p ALTER n TYPE text; TRUNCATE keyless; INSERT INTO keyless SELECT generate_series(1, 50000)"}) {
    source(step);
    ASSERT_TRUE(publishes(source.url(), {"--format", "none"}));
    ASSERT_TRUE(succeeded(run({"sync", "--once", source.url(), direct.url()})));
  }
  ASSERT_TRUE(succeeded(once()));
  EXPECT_TRUE(equals(direct));
  EXPECT_EQ(difference(source, target), "");
}

TEST_F(Worker, AppliesOnceWhatWasPublishedTwice) {
  ASSERT_TRUE(publishes(app.path()));
  app("DELETE FROM u; UPDATE t SET body = 'b'");
  ASSERT_TRUE(publishes(app.path(), {"--recopy"}));
  app("UPDATE t SET body = 'c'");
  ASSERT_TRUE(relays());
  const auto earlier = cluster.read("");
  app("UPDATE t SET body = 'd'");
  ASSERT_TRUE(publishes(app.path()));
  for (const Cluster::Stored& message : earlier) cluster.publish(message.subject, message.body);
  EXPECT_THAT(once().out, HasSubstr("0 rows inserted, 1 updated, 0 deleted"));
  app("INSERT INTO u VALUES (2)");
  EXPECT_TRUE(relays());
}

TEST_F(Worker, StopsAtWhatRetentionHasDroppedAndRecoversWhenTold) {
  ASSERT_TRUE(relays());
  cluster.api("STREAM.PURGE.CDC");
  app("INSERT INTO u VALUES (2)");
  ASSERT_TRUE(relays()) << "what it has applied may go";

  app("DELETE FROM t");
  ASSERT_TRUE(publishes(app.path()));
  cluster.api("STREAM.PURGE.CDC");
  EXPECT_TRUE(failed(once(), 1, {"retention", "--recopy"}));
  EXPECT_TRUE(failed(once({"--name", "late", "--schema", "late"}), 1, {"retention"}));
  const auto publisher = start({"sync", app.path(), cluster.url()});
  const auto worker = start(command({"sync", "--recopy"}));
  EXPECT_TRUE(converges(*worker));
  app("INSERT INTO u VALUES (3)");
  EXPECT_TRUE(converges(*worker));
  ASSERT_TRUE(succeeded(worker->stop()));
  EXPECT_TRUE(mirrors());
}

TEST_F(Worker, StopsAtAMessageThatWasDeleted) {
  ASSERT_TRUE(relays());
  for (const char* step : {"INSERT INTO u VALUES (2)", "INSERT INTO u VALUES (3)"}) {
    app(step);
    ASSERT_TRUE(publishes(app.path()));
  }
  cluster.api("STREAM.MSG.DELETE.CDC", {{"seq", cluster.read("CDC.feed").at(1).sequence}});
  EXPECT_TRUE(failed(once(), 1, {"dropped messages of the publisher"}));
  EXPECT_EQ(target("SELECT count(*) FROM u"), "1");
}

TEST_F(Worker, HoldsAPublishersChangesUntilATableThatTheTargetLostHasComeAgain) {
  ASSERT_TRUE(relays());
  target("TRUNCATE t");
  app("INSERT INTO u VALUES (2); INSERT INTO t VALUES (2, 'b')");
  ASSERT_TRUE(publishes(app.path()));
  const auto worker = follow();
  ASSERT_TRUE(worker->logs("needs all of main.t"));
  EXPECT_EQ(target("SELECT count(*) FROM u"), "1");
  ASSERT_TRUE(publishes(app.path()));
  EXPECT_TRUE(converges(*worker));

  app("DROP TABLE u; DELETE FROM t WHERE id = 1");
  target("DROP TABLE u");
  const auto publisher = start({"sync", app.path(), cluster.url()});
  EXPECT_TRUE(converges(*worker)) << "it waits for a table that is gone on both sides";
}

TEST_F(Worker, TakesItsShareOfTablesRowsAndColumns) {
  app("ALTER TABLE t ADD secret; INSERT INTO t VALUES (2, 'b', 'x'), (3, 'out', 'x')");
  configure(
      "tables: {t: {exclude_columns: [secret], filters: [{column: body, op: ne, value: out}], extra_fields: {via: "
      "nats}}}");
  ASSERT_TRUE(publishes(app.path()));
  ASSERT_TRUE(succeeded(once({"--tables", "t"})));
  app("UPDATE t SET body = iif(body = 'out', 'in', 'out') WHERE id > 1");
  ASSERT_TRUE(publishes(app.path()));
  ASSERT_TRUE(succeeded(once({"--tables", "t"})));
  EXPECT_EQ(target("SELECT * FROM t ORDER BY id"), "1|a|nats\n3|in|nats");
  EXPECT_EQ(target("SELECT to_regclass('u')"), "");
  EXPECT_TRUE(failed(once({"--tables", "tt", "--name", "typo"}), 0, {"no publisher has sent a table tt"}));
  EXPECT_TRUE(failed(once({"--tables", "t", "--name", "twin"}), 1, {"did not write"}));

  const auto publisher = start({"sync", app.path(), cluster.url()});
  const auto worker = follow();
  EXPECT_EQ(target.await("SELECT count(*) FROM u", "1"), "1") << "a table that joins the share comes whole";
}

TEST_F(Worker, ServesMoreInstancesThanItHasConnectionsWhileTheirTablesChange) {
  constexpr int instances = 18;
  app("UPDATE t SET body = NULL");
  for (const char* step : {"SELECT 1", "UPDATE t SET body = 5", "ALTER TABLE t ADD n INT; UPDATE t SET n = 2"}) {
    app(step);
    for (int instance = 0; instance < instances; ++instance)
      ASSERT_TRUE(publishes(app.path(), {"--instance", fmt::format("i{}", instance)}));
    ASSERT_TRUE(succeeded(once()));
  }
  EXPECT_EQ(target("SELECT count(DISTINCT _instance), sum(body), sum(n) FROM t"), "18|90|36");
  ASSERT_TRUE(succeeded(once({"--instance", "i1,i2", "--name", "two", "--schema", "two"})));
  EXPECT_EQ(target("SELECT _instance FROM two.t ORDER BY 1"), "i1\ni2");
  EXPECT_TRUE(succeeded(run({"verify", app.path(), target.url(), "--instance", "i3"})));
}

TEST_F(Worker, HasAStatusAndAQuarantine) {
  target("CREATE TABLE t(id bigint PRIMARY KEY, body int)");
  ASSERT_TRUE(publishes(app.path()));
  EXPECT_TRUE(succeeded(run(command({"doctor"}))));
  for (int run = 0; run < 2; ++run) EXPECT_TRUE(failed(once(), 1, {"1 row in quarantine"}));
  EXPECT_THAT(run(command({"quarantine", "list"})).out, testing::StartsWith("t\t1\t"));
  const Json tables = Json::parse(run(command({"status", "--json"})).out)["tables"];
  EXPECT_EQ(tables.at(0)["quarantined"], 1);
  EXPECT_EQ(tables.at(1)["rows"], 1);
  target("ALTER TABLE t ALTER body TYPE text");
  EXPECT_THAT(run(command({"quarantine", "retry"})).log, HasSubstr("asked the publisher"));
  EXPECT_TRUE(relays());
}

TEST_F(Worker, SetsAsideTheRowsOfAFirstCopyThatTheServerRefuses) {
  app("INSERT INTO t VALUES (2, '7')");
  target("CREATE TABLE u(id bigint CHECK (id > 1))");
  configure("tables: {t: {types: {body: oid}}}");
  ASSERT_TRUE(publishes(app.path()));
  EXPECT_TRUE(failed(once(), 1, {"2 rows in quarantine"}));
  EXPECT_EQ(target("TABLE t"), "2|7");
}

class RandomApplication : public WorkerTest, public testing::WithParamInterface<int> {};

TEST_P(RandomApplication, ReachesTheTargetWithoutAnAsk) {
  Random random(GetParam());
  RandomWriter writer(app, random, 100);
  for (int step = 0; step < 25; ++step) {
    for (int acts = random.below(4); acts >= 0; --acts) writer.act();
    ASSERT_TRUE(random.one_in(3) ? relays() : publishes(app.path())) << step;
  }
  EXPECT_TRUE(mirrors());
}

INSTANTIATE_TEST_SUITE_P(Worker, RandomApplication, seeds(2));

class RandomPieces : public testing::TestWithParam<int> {};

TEST_P(RandomPieces, GiveEachCommitOnceHoweverTheyAreCutLostAndRepeated) {
  Random random(GetParam());
  const TemporaryDirectory directory;
  jetstream::Backlog backlog(directory.path());
  std::vector<std::string> sent;
  std::vector<std::string> received;
  for (std::uint64_t offset = 0; sent.size() < 40;) {
    std::string& block =
        sent.emplace_back(static_cast<std::size_t>(random.below(random.one_in(5) ? 400'000 : 99)), '\0');
    std::ranges::generate(block, [&] { return static_cast<char>(random.below(256)); });
    std::string bytes;
    put_int(bytes, static_cast<std::uint32_t>(block.size()));
    bytes += block;
    for (int attempts = random.below(3); attempts >= 0; --attempts) {
      const auto room = 1 + static_cast<std::size_t>(random.below(static_cast<int>(bytes.size())));
      for (std::size_t at = 0; at < bytes.size(); at += room) {
        const feed::Piece piece{
            {1, offset + at}, offset, at + room >= bytes.size(), false, std::string_view{bytes}.substr(at, room)};
        if (attempts != 0 && random.one_in(3)) continue;
        ASSERT_NE(backlog.add(feed::Piece::decode(piece.encode()), {}), jetstream::Backlog::Fit::after_gap);
        if (!random.one_in(4)) continue;
        for (const auto& commit : backlog.commits())
          backlog.read(commit, [&](auto read) { received.emplace_back(read); });
        backlog.drop_first(backlog.commits().size());
      }
    }
    offset += bytes.size();
  }
  for (const auto& commit : backlog.commits()) backlog.read(commit, [&](auto read) { received.emplace_back(read); });
  EXPECT_TRUE(received == sent);
}

INSTANTIATE_TEST_SUITE_P(Backlog, RandomPieces, seeds(3));

}  // namespace
}  // namespace rowtide::test

// What a PostgreSQL source's transactions look like as events.
#include <fmt/core.h>

#include <map>
#include <set>
#include <thread>

#include "stream/stream.hpp"
#include "support/random.hpp"

namespace rowtide::test {
namespace {

class Stream : public StreamTest {
 protected:
  void SetUp() override { source("CREATE TABLE t(id int PRIMARY KEY, v text)"); }
};

TEST_F(Stream, InterleavedTransactionsComeWholeInCommitOrder) {
  ASSERT_TRUE(succeeded(once({"--format", "transaction"})));
  Sql other(source.url());
  other("BEGIN; INSERT INTO t SELECT generate_series(1, 3000)");
  source("BEGIN; INSERT INTO t VALUES (-1)");
  other("INSERT INTO t VALUES (3001)");
  source("INSERT INTO t VALUES (-2); COMMIT");
  const Lines first = added({"--format", "transaction"});
  ASSERT_EQ(first.size(), 1);
  EXPECT_EQ(outline(first[0]["events"]), "insert -1, insert -2");
  other("COMMIT");
  const Lines second = added({"--format", "transaction"});
  ASSERT_EQ(second.size(), 1);
  ASSERT_EQ(second[0]["events"].size(), 3001);
  EXPECT_EQ(second[0]["events"][3000]["sequence_number"], 3000);
}

TEST_F(Stream, RolledBackSavepointsOfAStreamedTransactionYieldNothing) {
  const auto follower = follow();
  source(
      "BEGIN; INSERT INTO t VALUES (1); SAVEPOINT a; INSERT INTO t SELECT generate_series(10, 4000); SAVEPOINT b; "
      "INSERT INTO t SELECT generate_series(5000, 9000); RELEASE b");
  const std::string streamed =
      "SELECT stream_txns > 0 FROM pg_stat_replication_slots JOIN pg_replication_slots "
      "USING (slot_name) WHERE database = current_database()";
  ASSERT_EQ(Sql(source.url()).await(streamed, "t"), "t");
  source("ROLLBACK TO a; INSERT INTO t VALUES (2); COMMIT");
  source("BEGIN; INSERT INTO t SELECT generate_series(10, 9000); ROLLBACK; INSERT INTO t VALUES (3)");
  EXPECT_EQ(await_outline("insert 1, insert 2, insert 3"), "insert 1, insert 2, insert 3");
  EXPECT_EQ(events()[1]["sequence_number"], 1);
}

TEST_F(Stream, ARestartAmongTheRowsOfOneCopyNeitherLosesNorRepeatsAny) {
  ASSERT_TRUE(succeeded(once()));
  // COPY logs a page of rows at one position.
  source("COPY t(id) FROM PROGRAM 'seq 1 60000'");
  for (const std::uintmax_t written : {1U, 8'000'000U}) {
    const auto run = start(command({"sync"}));
    for (std::uintmax_t size = 0; size < written && run->running();) size = std::filesystem::file_size(file);
    run->stop(SIGKILL);
  }
  ASSERT_TRUE(succeeded(once()));
  std::set<Json> ids;
  std::set<Json> positions;
  for (const Json& event : events()) {
    ASSERT_EQ(event["primary_key"]["id"], ids.size() + 1);
    ids.insert(event["event_id"]);
    positions.insert(event["source_position"]);
  }
  EXPECT_EQ(ids.size(), 60'000);
  EXPECT_LT(positions.size(), 6000);
}

TEST_F(Stream, UnchangedLargeValuesAreNamedOrTakenFromTheOldRow) {
  source("ALTER TABLE t ADD n int, ALTER v SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, repeat('x', 9000), 0)");
  ASSERT_TRUE(succeeded(once()));
  source("UPDATE t SET n = 1; ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET n = 2");
  const Lines updates = added();
  ASSERT_EQ(updates.size(), 2);
  EXPECT_EQ(updates[0]["new_values"], Json::parse(R"({"id": 1, "n": 1})"));
  EXPECT_EQ(updates[0]["metadata"]["unchanged"], Json::array({"v"}));
  EXPECT_EQ(updates[1]["new_values"]["v"], std::string(9000, 'x'));
  EXPECT_EQ(updates[1]["primary_key"], Json::parse(R"({"id": 1})"));
}

class Values : public StreamTest, public testing::WithParamInterface<std::string> {};

TEST_P(Values, AreTheSameByCopyAndByStream) {
  source(R"(CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN cents AS bigint; CREATE TYPE pair AS (a int, b text);
    CREATE TABLE v AS SELECT 1 id, true b, -32768::int8 i, 9007199254740993::cents big, 0.1::real r, 'NaN'::float8 nan,
      1.50::numeric(5, 2) n, E'a"\n'::varchar s, 'x'::char(3) c, '\x00ff'::bytea y, '2024-02-29'::date d,
      '2024-02-29 10:00:00.5'::timestamp ts, '2024-02-29 10:00+02'::timestamptz tz, 'infinity'::timestamptz never,
      '{"a":  [1]}'::json j, '"s"'::jsonb jb, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid u, 'calm'::mood m,
      '{{1,NULL},{3,4}}'::int[] ints, ARRAY['a,b', 'NULL', NULL] texts, '{calm}'::mood[] moods, NULL::text nothing)" +
         GetParam() + "; ALTER TABLE v REPLICA IDENTITY FULL");
  const Json copied = added().at(0)["new_values"];
  source("INSERT INTO v TABLE v");
  EXPECT_EQ(added().at(0)["new_values"], copied);
  Json expected =
      Json::parse(R"({"id": 1, "b": true, "i": -32768, "big": 9007199254740993, "r": 0.1, "nan": "NaN", "n": "1.50",
    "s": "a\"\n", "c": "x  ", "y": "AP8=", "d": "2024-02-29", "ts": "2024-02-29T10:00:00.5", "tz": "2024-02-29T08:00:00Z",
    "never": "infinity", "j": {"a": [1]}, "jb": "s", "u": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "m": "calm",
    "ints": [[1, null], [3, 4]], "texts": ["a,b", "NULL", null], "moods": ["calm"], "nothing": null})");
  if (!GetParam().empty())
    expected.update({{"span", "1 mon 02:00:00"}, {"net", "10.0.0.1"}, {"p", "(,)"}, {"range", "[1,3)"}});
  EXPECT_EQ(copied, expected);
}

// The first streams in binary, and the second in text.
INSTANTIATE_TEST_SUITE_P(
    Stream, Values,
    testing::Values(
        "",
        ", '1 month 2 hours'::interval span, '10.0.0.1'::inet net, ROW(NULL, NULL)::pair p, int4range(1, 3) range"));

TEST_F(Stream, AColumnOfAnUnknownTypeMovesTheStreamToText) {
  const auto follower = follow();
  source("ALTER TABLE t ADD span interval; INSERT INTO t VALUES (1, '', '1 day')");
  ASSERT_EQ(await_outline("insert 1"), "insert 1");
  EXPECT_EQ(events()[0]["new_values"]["span"], "1 day");
}

TEST_F(Stream, BusyWritersAndKillsLeaveNoGapAndNoOverlap) {
  source("INSERT INTO t SELECT generate_series(1, 20000), '0'");
  {
    const auto write = [&](const std::stop_token& stop, int seed) {
      Sql writer(source.url());
      for (Random random(seed); !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
        const int id = random.below(25'000);
        writer(random.one_in(4)
                   ? fmt::format("DELETE FROM t WHERE id = {}", id)
                   : fmt::format("INSERT INTO t VALUES ({}, '0') ON CONFLICT (id) DO UPDATE SET v = t.v::int + 1", id));
      }
    };
    const std::array writers{std::jthread(write, 1), std::jthread(write, 2)};
    Random random(3);
    for (int life = 0; life < 8; ++life) {
      const auto follower = life % 4 == 3 ? follow() : start(command({"sync"}));
      std::this_thread::sleep_for(std::chrono::milliseconds{random.below(300)});
      ASSERT_TRUE(failed(follower->stop(SIGKILL), 128 + SIGKILL, {}));
    }
  }
  ASSERT_TRUE(succeeded(once()));
  std::map<int, int> rows;
  for (const Json& event : events()) {
    const int id = event["primary_key"]["id"];
    ASSERT_EQ(rows.contains(id), event["operation"] != "insert") << event;
    if (event["operation"] == "update") {
      ASSERT_EQ(event["new_values"]["v"], std::to_string(++rows[id])) << event;
    }
    if (event["operation"] == "insert") rows[id] = std::stoi(event["new_values"]["v"].get<std::string>());
    if (event["operation"] == "delete") rows.erase(id);
  }
  EXPECT_EQ(source("SELECT count(*) FROM t"), std::to_string(rows.size()));
}

TEST_F(Stream, PartitionsAppearUnderTheirRoot) {
  source(
      "CREATE TABLE p(id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE p1(v text, id int NOT NULL); "
      "ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10); INSERT INTO p VALUES (1, 'a')");
  const auto follower = follow();
  source("CREATE TABLE p2 PARTITION OF p DEFAULT; UPDATE p SET id = 11");
  // A partition that has a new file before rowtide first sees it may have been unlogged, and causes a resync.
  ASSERT_TRUE(wait_until([&] { return events().size() == 3; }));
  source("TRUNCATE p");
  const std::string expected = "insert 1*, delete 1, insert 11, truncate";
  EXPECT_EQ(await_outline(expected), expected);
  for (const Json& event : events()) EXPECT_EQ(event["table"], "p");
}

TEST_F(Stream, ATableMadeLaterComesWithTheRowsOfATransactionThatWasOpen) {
  ASSERT_TRUE(succeeded(once()));
  source("CREATE TABLE later(id int PRIMARY KEY); INSERT INTO later VALUES (1)");
  Sql other(source.url());
  other("BEGIN; INSERT INTO later VALUES (2)");
  const auto follower = start(command({"sync"}));
  ASSERT_TRUE(follower->logs("waiting for a transaction"));
  other("INSERT INTO later VALUES (3); COMMIT");
  ASSERT_TRUE(follower->logs("following"));
  source("DELETE FROM later WHERE id = 1");
  const std::string expected = "insert 1*, insert 2*, insert 3*, delete 1";
  EXPECT_EQ(await_outline(expected), expected);
}

TEST_F(Stream, ARewrittenTableIsSentAgainAfterItsEarlierChanges) {
  ASSERT_TRUE(succeeded(once()));
  source("INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ALTER id TYPE bigint USING id + 10");
  EXPECT_EQ(outline(added()), "insert 1, truncate*, insert 11*");
}

TEST_F(Stream, FiltersTurnUpdatesIntoInsertsAndDeletes) {
  configure(
      "tables: {public.t: {filters: [{column: v, op: eq, value: in}], exclude_columns: [v], extra_fields: {of: "
      "'${table}'}}}");
  EXPECT_TRUE(failed(once(), 2, {"REPLICA IDENTITY FULL"}));
  source("ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'in'), (2, 'out')");
  EXPECT_EQ(outline(added()), "insert 1*");
  source("UPDATE t SET v = CASE v WHEN 'in' THEN 'out' ELSE 'in' END; DELETE FROM t WHERE id = 1");
  const Lines changes = added();
  EXPECT_EQ(outline(changes), "delete 1, insert 2");
  EXPECT_EQ(changes.at(1)["new_values"], Json::parse(R"({"id": 2, "of": "t"})"));
}

TEST_F(StreamTest, AMessageGoesWithItsSavepointInATransactionOfAnySize) {
  source("CREATE TABLE t(id int PRIMARY KEY)");
  added();
  source(R"(BEGIN; SELECT pg_logical_emit_message(true, 'kept', ''); INSERT INTO t SELECT generate_series(1, 2000);
            SAVEPOINT s; SELECT pg_logical_emit_message(true, 'undone', ''); INSERT INTO t SELECT generate_series(2001, 5000))");
  const auto follower = follow();
  source("ROLLBACK TO s; COMMIT");
  ASSERT_TRUE(wait_until([&] { return std::ranges::count(read_file(file), '\n') > 2000; }));
  ASSERT_TRUE(succeeded(follower->stop()));
  EXPECT_EQ(events().size(), 2001U);
  EXPECT_EQ(events().front()["new_values"]["prefix"], "kept");
}

}  // namespace
}  // namespace rowtide::test

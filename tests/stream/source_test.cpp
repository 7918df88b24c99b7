// What rowtide does to a PostgreSQL source, and what it refuses to do.
#include <fmt/core.h>

#include <thread>

#include "stream/stream.hpp"

namespace rowtide::test {
namespace {

class Source : public StreamTest {
 protected:
  void SetUp() override { source("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)"); }

  std::string published() {
    return source("SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_publication_tables");
  }
  std::string slot() {
    return source("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
  }
};

TEST_F(Source, ATableWithNoIdentityIsRefusedBeforeAnythingIsPublished) {
  source("CREATE TABLE log(line text)");
  EXPECT_TRUE(failed(once(), 1, {R"(ALTER TABLE "public"."log" REPLICA IDENTITY FULL)"}));
  EXPECT_EQ(slots_and_publications(), "0|0");
  EXPECT_EQ(outline(added({"--tables", "t"})), "insert 1*");
  EXPECT_TRUE(failed(run({"sync", source.url(), "--tables", "typo"}), 2, {"no such table"}));
}

TEST_F(Source, TablesThatLackOrLoseTheirIdentityAreLeftOutLoudly) {
  source(
      "CREATE TABLE p(n int) PARTITION BY LIST (n); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); "
      "ALTER TABLE p1 REPLICA IDENTITY FULL; CREATE TABLE u(id int PRIMARY KEY)");
  const auto follower = follow();
  source(
      "CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); CREATE TABLE log(n int); INSERT INTO p2 VALUES (2); "
      "UPDATE p2 SET n = 2; ALTER TABLE u DROP CONSTRAINT u_pkey");
  for (const char* name : {"p2", "log", "u"})
    EXPECT_TRUE(follower->logs(fmt::format(R"("{}" has no replica identity)", name)));
  EXPECT_EQ(published(), "p1 t");
  source("INSERT INTO u VALUES (7); UPDATE u SET id = 8; INSERT INTO t VALUES (2)");
  EXPECT_EQ(await_outline("insert 1*, insert 2"), "insert 1*, insert 2");
  source("ALTER TABLE u ADD PRIMARY KEY (id)");
  EXPECT_TRUE(wait_until([&] { return read_file(file).contains(R"({"id":8})"); }));
}

TEST_F(Source, TrialRunsLeaveNothingBehind) {
  EXPECT_EQ(outline(parse_lines(run({"backfill", source.url()}).out)), "insert 1*");
  EXPECT_TRUE(succeeded(run(command({"backfill"}))));
  EXPECT_EQ(outline(parse_lines(run({"sync", "--once", source.url()}).out)), "insert 1*");
  EXPECT_EQ(source.await("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0"), "0");
  EXPECT_EQ(slots_and_publications(), "0|0");

  const auto killed = start({"sync", source.url()});
  ASSERT_TRUE(killed->logs("following"));
  killed->stop(SIGKILL);
  ASSERT_EQ(
      source.await(
          "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'rowtide'",
          "0"),
      "0");
  EXPECT_TRUE(succeeded(run({"detach", source.url()})));
  EXPECT_EQ(slots_and_publications(), "0|0");
}

TEST_F(Source, ANamedRunToStdoutCarriesOn) {
  const Words named{"sync", "--once", source.url(), "--name", "feed"};
  EXPECT_TRUE(failed(run(named), 0, {"stays", "rowtide detach"}));
  source("INSERT INTO t VALUES (2)");
  EXPECT_EQ(outline(parse_lines(run(named).out)), "insert 2");
  EXPECT_EQ(run(named).out, "");
}

TEST_F(Source, DetachRemovesOnePipelineAndAsksWhichIfThereAreSeveral) {
  ASSERT_TRUE(succeeded(once()));
  ASSERT_TRUE(succeeded(run({"sync", "--once", source.url(), "second.jsonl"})));
  EXPECT_TRUE(failed(run({"detach", source.url()}), 2, {"2 pipelines", "--slot"}));
  EXPECT_TRUE(succeeded(run({"detach", source.url(), "second.jsonl"})));
  EXPECT_EQ(outline(added()), "");
  EXPECT_TRUE(succeeded(run({"detach", source.url()})));
  EXPECT_EQ(slots_and_publications(), "0|0");
}

TEST_F(Source, ALostOrRecreatedSlotNeedsRecopy) {
  ASSERT_TRUE(succeeded(once()));
  const std::string name = slot();
  source(fmt::format("SELECT pg_drop_replication_slot('{}'); INSERT INTO t VALUES (2)", name));
  EXPECT_TRUE(failed(once(), 1, {"is gone", "--recopy"}));
  source(fmt::format("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", name));
  EXPECT_TRUE(failed(once(), 1, {"recreated", "--recopy"}));
  EXPECT_EQ(outline(added({"--recopy"})), "truncate*, insert 1*, insert 2*");
}

TEST_F(Source, TheUsersSlotAndPublicationAreUsedAndLeftAlone) {
  source("CREATE TABLE other(id int); CREATE PUBLICATION mine FOR TABLE t");
  source(fmt::format("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", source.name()));
  source("INSERT INTO t VALUES (2); INSERT INTO other VALUES (1)");
  EXPECT_EQ(outline(added({"--slot", source.name(), "--publication", "mine", "--no-copy"})), "insert 2");
  file = directory / "with-copy.jsonl";
  source("INSERT INTO t VALUES (3)");
  EXPECT_EQ(outline(added({"--slot", source.name(), "--publication", "mine"})), "insert 1*, insert 2*, insert 3*");
  EXPECT_TRUE(succeeded(run({"detach", source.url()})));
  EXPECT_EQ(slots_and_publications(), "1|1");
}

TEST_F(Source, AQuietPublicationDoesNotPinTheLog) {
  source("CREATE TABLE busy(id int PRIMARY KEY)");
  const auto follower = follow({"--tables", "t"});
  const std::string end =
      source("INSERT INTO busy SELECT generate_series(1, 9000); SELECT pg_current_wal_insert_lsn()");
  EXPECT_EQ(
      source.await(fmt::format("SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots WHERE slot_name = '{}'",
                               end, slot()),
                   "t"),
      "t");
}

TEST_F(Source, AStalledReaderIsNotTakenForDeadNorAcknowledgedFor) {
  source(fmt::format("ALTER DATABASE {} SET wal_sender_timeout = '3s'", source.name()));
  const Process pipeline(
      {"sh", "-c",
       R"("$0" sync "$1" --name stalled | (read -r snapshot; until [ -e go ]; do sleep 0.1; done; head -n 40000 > got))",
       get_build_directory() / "rowtide", source.url()},
      directory.path());
  ASSERT_TRUE(pipeline.logs("following"));
  const std::string sender = source("SELECT active_pid FROM pg_replication_slots WHERE database = current_database()");
  // More than fits in the queue, so that rowtide has to stop reading.
  const std::string end = source(
      "ALTER TABLE t ADD pad text; INSERT INTO t SELECT generate_series(2, 20000), repeat('x', 1500); "
      "SELECT pg_current_wal_insert_lsn()");
  source("UPDATE t SET pad = repeat('y', 1800)");
  std::this_thread::sleep_for(std::chrono::seconds{7});
  EXPECT_EQ(
      source(fmt::format(
          "SELECT active_pid, confirmed_flush_lsn < '{}' FROM pg_replication_slots WHERE database = current_database()",
          end)),
      sender + "|t");
  write_file(directory / "go", "");
  source("INSERT INTO t VALUES (0)");
  EXPECT_TRUE(wait_until([&] { return std::ranges::count(read_file(directory / "got"), '\n') == 40'000; }));
  EXPECT_THAT(pipeline.log(), Not(HasSubstr("retrying")));
  // The next event finds the pipe closed, which ends the run.
  source("DELETE FROM t WHERE id = 0");
  EXPECT_TRUE(pipeline.logs("stays"));
}

TEST_F(Source, AFollowerOutlastsTheLossOfItsConnections) {
  const auto follower = follow();
  source(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name "
      "= 'rowtide'");
  source("INSERT INTO t VALUES (2)");
  EXPECT_EQ(await_outline("insert 1*, insert 2"), "insert 1*, insert 2");
}

TEST_F(Source, ASenderThatFallsSilentIsGivenUpOn) {
  const auto follower = follow();
  const int sender =
      std::stoi(source("SELECT active_pid FROM pg_replication_slots WHERE database = current_database()"));
  ASSERT_EQ(::kill(sender, SIGSTOP), 0);
  EXPECT_TRUE(follower->logs("the link seems dead"));
  ::kill(sender, SIGCONT);
  source("INSERT INTO t VALUES (2)");
  EXPECT_EQ(await_outline("insert 1*, insert 2"), "insert 1*, insert 2");
}

TEST_F(Source, DoctorNamesWhatTheServerAndTheRoleLack) {
  Server server(Words{"wal_level=replica", "max_replication_slots=0"});
  Postgres plain(server);
  plain("CREATE ROLE reader LOGIN; CREATE TABLE log(n int)");
  const Outcome outcome = run({"doctor", plain.url_as("reader")});
  EXPECT_EQ(outcome.status, 1);
  for (const char* cure : {"wal_level = logical", "ALTER ROLE reader REPLICATION", "max_replication_slots",
                           "GRANT SELECT", "GRANT CREATE ON DATABASE", "REPLICA IDENTITY FULL"}) {
    EXPECT_THAT(outcome.out, HasSubstr(cure));
  }
  EXPECT_TRUE(failed(run({"sync", plain.url()}), 1, {"wal_level = logical"}));
  ASSERT_TRUE(succeeded(once()));
  EXPECT_THAT(run({"doctor", source.url()}).out, HasSubstr("MB of WAL"));
}

}  // namespace
}  // namespace rowtide::test

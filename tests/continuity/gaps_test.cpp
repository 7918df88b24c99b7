// Catalog changes that hide rows from the stream, and those that must not cause a resync.
#include "continuity/two_targets.hpp"

namespace rowtide::test {
namespace {

constexpr const char* base_schema = R"(
  CREATE TYPE e AS ENUM ('a', 'b');
  CREATE TABLE t(id int PRIMARY KEY, v text, s e); INSERT INTO t VALUES (1, 'one', 'a'), (2, 'two', 'b');
  CREATE TABLE u(id int PRIMARY KEY, n int); INSERT INTO u VALUES (10, 0);
  CREATE TABLE p(id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
  CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (100); CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (100) TO (200);
  INSERT INTO p VALUES (1, 0), (150, 0);
  CREATE TABLE q(id int NOT NULL, k int NOT NULL) PARTITION BY RANGE (k);
  CREATE TABLE q1 PARTITION OF q (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (10);
  CREATE TABLE q2 PARTITION OF q (PRIMARY KEY (id)) FOR VALUES FROM (10) TO (20); INSERT INTO q VALUES (1, 0), (1, 10))";

struct SchemaChange {
  std::string name;
  /// What follows `CREATE PUBLICATION mine`. Empty for rowtide's own publication.
  std::string publication;
  /// Each is a transaction.
  Words statements;
};

std::string get_case_name(const testing::TestParamInfo<SchemaChange>& info) { return info.param.name; }

class SchemaChangeTest : public TwoTargetsTest, public testing::WithParamInterface<SchemaChange> {
 protected:
  void SetUp() override {
    source(base_schema);
    if (!GetParam().publication.empty()) {
      source("CREATE PUBLICATION mine " + GetParam().publication);
      flags = {"--publication", "mine"};
    }
    ASSERT_TRUE(sync_and_compare());
  }
};

class Gap : public SchemaChangeTest {};

TEST_P(Gap, LeavesBothTargetsEqualToTheSource) {
  for (const std::string& statement : GetParam().statements) source(statement);
  EXPECT_TRUE(sync_and_compare());
}

constexpr const char* all_tables = "FOR ALL TABLES";
constexpr const char* listed_tables = "FOR TABLE t, u, p, q";
constexpr const char* via_root = "FOR TABLE t, u, p, q WITH (publish_via_partition_root)";
constexpr const char* create_third_partition = "CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (200) TO (300)";

INSTANTIATE_TEST_SUITE_P(
    Continuity, Gap,
    testing::ValuesIn(std::vector<SchemaChange>{
        {"PartitionIsDetachedAndAttached",
         "",
         {"ALTER TABLE p DETACH PARTITION p1; UPDATE p1 SET n = 1; ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM "
          "(0) TO (100)"}},
        {"LastPartitionIsDropped", "", {"DROP TABLE p1, p2, q1, q2"}},
        {"LastPublishedPartitionIsDropped", listed_tables, {"DROP TABLE p1, p2, q1, q2"}},
        {"PartitionIsLoadedWhileUnlogged",
         "",
         {"CREATE UNLOGGED TABLE p3 PARTITION OF p DEFAULT; INSERT INTO p VALUES (250, 0)",
          "ALTER TABLE p3 SET LOGGED"}},
        {"PartitionIsUnloggedAndLogged",
         "",
         {"ALTER TABLE p1 SET UNLOGGED; UPDATE p SET n = 1; ALTER TABLE p1 SET LOGGED"}},
        {"TablesAreUnloggedAndLogged",
         all_tables,
         {"ALTER TABLE t SET UNLOGGED; ALTER TABLE u SET UNLOGGED", "DELETE FROM t; DELETE FROM u",
          "ALTER TABLE t SET LOGGED; ALTER TABLE u SET LOGGED"}},
        {"PartitionIsTruncatedTwice", "", {"TRUNCATE p1; TRUNCATE p1"}},
        {"TableLeavesAndJoinsThePublication",
         listed_tables,
         {"ALTER PUBLICATION mine DROP TABLE t", "DELETE FROM t WHERE id = 1", "ALTER PUBLICATION mine ADD TABLE t"}},
        {"TableLeavesAndJoinsAPublishedSchema",
         "FOR TABLES IN SCHEMA public",
         {"CREATE SCHEMA other; ALTER TABLE u SET SCHEMA other", "DELETE FROM other.u",
          "ALTER TABLE other.u SET SCHEMA public"}},
        {"PublicationOmitsDeletes",
         listed_tables,
         {"ALTER PUBLICATION mine SET (publish = 'insert')", "DELETE FROM t",
          "ALTER PUBLICATION mine SET (publish = 'insert, update, delete, truncate')"}},
        {"PartitionIsCreatedAndDroppedViaRoot",
         via_root,
         {create_third_partition, "INSERT INTO p VALUES (250, 0)", "DROP TABLE p3"}},
        {"PartitionIsEmptiedWhileDetached",
         "",
         {create_third_partition, "INSERT INTO p VALUES (250, 0)", "ALTER TABLE p DETACH PARTITION p3; TRUNCATE p3",
          "ALTER TABLE p ATTACH PARTITION p3 DEFAULT"}},
        {"KeyIsLocalToAPartitionViaRoot", via_root, {"DELETE FROM q WHERE k = 10", "UPDATE q SET k = 1"}},
        {"KeyIsDroppedAndRestored",
         "",
         {"ALTER TABLE u DROP CONSTRAINT u_pkey, REPLICA IDENTITY FULL; INSERT INTO u VALUES (10, 1); DELETE FROM u "
          "WHERE n = 0; "
          "ALTER TABLE u ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT"}},
        {"EnumLabelIsReused", "", {"ALTER TYPE e RENAME VALUE 'a' TO 'old'; ALTER TYPE e ADD VALUE 'a'"}},
        {"EnumLabelIsRenamedAndRestored",
         "",
         {"ALTER TYPE e RENAME VALUE 'a' TO 'x'", "UPDATE t SET s = 'x'", "ALTER TYPE e RENAME VALUE 'x' TO 'a'"}},
        {"EnumLabelIsAddedAndRenamed",
         "",
         {"ALTER TYPE e ADD VALUE 'x'", "UPDATE t SET s = 'x'", "ALTER TYPE e RENAME VALUE 'x' TO 'y'"}},
        {"EnumAndItsLabelAreRenamed",
         "",
         {"INSERT INTO t VALUES (3, '', 'a'); ALTER TYPE e RENAME VALUE 'a' TO 'x'; ALTER TYPE e RENAME TO f"}},
        {"TablesAreSwapped",
         "",
         {"ALTER TABLE t RENAME TO x; ALTER TABLE u RENAME TO t; ALTER TABLE x RENAME TO u",
          "INSERT INTO t VALUES (11)"}},
        {"TableIsRenamedAndRestored",
         "",
         {"ALTER TABLE u RENAME TO x", "INSERT INTO x VALUES (11)", "ALTER TABLE x RENAME TO u"}},
        {"NewTableTakesTheNameOfARenamedOne",
         "",
         {"ALTER TABLE u RENAME TO x; CREATE TABLE u(id int PRIMARY KEY); INSERT INTO u VALUES (5); INSERT INTO x "
          "VALUES (6)"}},
        {"RenamedTableTakesTheNameOfADroppedOne",
         "",
         {"DROP TABLE t; ALTER TABLE u RENAME TO t; INSERT INTO t VALUES (11)"}},
        {"ColumnNamesAreSwappedAndRestored",
         "",
         {"ALTER TABLE p RENAME id TO x; ALTER TABLE p RENAME n TO id; ALTER TABLE p RENAME x TO n",
          "INSERT INTO p VALUES (2, 3)",
          "ALTER TABLE p RENAME id TO x; ALTER TABLE p RENAME n TO id; ALTER TABLE p RENAME x TO n"}},
        {"ColumnIsRenamedAndRetyped",
         "",
         {"ALTER TABLE t RENAME v TO w; ALTER TABLE t ALTER w TYPE bigint USING length(w)"}},
        {"ColumnIsAddedWithADefault", "", {"ALTER TABLE u ADD d int DEFAULT 7"}}}),
    get_case_name);

class HarmlessChange : public SchemaChangeTest {};

TEST_P(HarmlessChange, CausesNoResync) {
  // A resync would repair these rows.
  const std::string marker = "INSERT INTO t VALUES (-1); INSERT INTO u VALUES (-1); INSERT INTO p VALUES (-1)";
  target(marker + "; INSERT INTO q VALUES (-1, 0, 0)");
  const std::size_t event_count = read_events().size();
  for (const std::string& statement : GetParam().statements) {
    source(statement);
    ASSERT_TRUE(succeeded(once(flags)));
    ASSERT_TRUE(succeeded(run(build_command({"sync", "--once"}, events_path))));
  }
  for (const char* table : {"t", "u", "p", "q"})
    EXPECT_EQ(target(fmt::format("DELETE FROM {} WHERE id = -1 RETURNING id", table)), "-1") << table;
  EXPECT_TRUE(sync_and_compare());
  const Lines events = read_events();
  EXPECT_THAT(outline({events.begin() + static_cast<std::ptrdiff_t>(event_count), events.end()}), Not(HasSubstr("*")));
}

const Words ordinary_operations{
    "VACUUM (FREEZE, ANALYZE) t, u, p, q",
    R"(GRANT SELECT ON t, p, p1 TO PUBLIC; GRANT UPDATE (n) ON u TO PUBLIC; CREATE INDEX ON t(v);
       CREATE UNIQUE INDEX ON p(id, n); COMMENT ON TABLE t IS ''; ALTER TYPE e ADD VALUE 'c';
       ALTER TABLE t ALTER v SET DEFAULT '', ALTER v SET NOT NULL, SET (fillfactor = 50))",
    "ALTER TABLE t ADD note text; ALTER TABLE p ADD note text; UPDATE t SET s = 'c'; UPDATE p SET note = 'x'",
    std::string(create_third_partition) + "; INSERT INTO p VALUES (250)",
    R"(CREATE TABLE p4(LIKE p INCLUDING ALL); ALTER TABLE p ATTACH PARTITION p4 FOR VALUES FROM (300) TO (400);
       CREATE TABLE q3 PARTITION OF q (PRIMARY KEY (id)) DEFAULT)",
    "INSERT INTO p VALUES (350); INSERT INTO q VALUES (1, 20); UPDATE q SET k = k + 1; DELETE FROM q WHERE k = 11",
    "REINDEX TABLE CONCURRENTLY t",
    "VACUUM FULL t"};

INSTANTIATE_TEST_SUITE_P(Continuity, HarmlessChange,
                         testing::ValuesIn(std::vector<SchemaChange>{
                             {"OwnPublication", "", ordinary_operations},
                             {"AllTables", all_tables, ordinary_operations},
                             {"ListedTables", listed_tables, ordinary_operations}}),
                         get_case_name);

class Continuity : public TwoTargetsTest {
 protected:
  void SetUp() override { source(base_schema); }
};

TEST_F(Continuity, RenameKeepsTheTargetsTableAndTruncatesTheOldNameInEvents) {
  ASSERT_TRUE(sync_and_compare());
  const std::string object_id = target("CREATE TABLE child(id int REFERENCES u); SELECT 'u'::regclass::oid");
  source("CREATE SCHEMA other; ALTER TABLE u RENAME TO v; INSERT INTO v VALUES (11)");
  ASSERT_TRUE(sync_and_compare());
  EXPECT_EQ(target("INSERT INTO child VALUES (11); SELECT 'v'::regclass::oid, to_regclass('u')"), object_id + '|');
  EXPECT_THAT(replay_events(read_events()).at("u"), testing::IsEmpty());
  source("ALTER TABLE v SET SCHEMA other");
  ASSERT_TRUE(replicates());
  EXPECT_EQ(target("SELECT 'other.v'::regclass::oid"), object_id);
}

TEST_F(Continuity, TableThatOneRunLeftOutIsStaleAndThenStartsWithTruncate) {
  ASSERT_TRUE(sync_and_compare());
  source("DELETE FROM t WHERE id = 1");
  for (const std::string& address : {target.url(), events_path.string()}) {
    ASSERT_TRUE(succeeded(run(build_command({"sync", "--once", "--tables", "u"}, address))));
    const Json tables = Json::parse(run(build_command({"status", "--json"}, address)).out)["tables"];
    EXPECT_EQ(tables[0]["phase"], "doubted") << tables;
    EXPECT_EQ(tables[1]["phase"], "current") << tables;
  }
  EXPECT_TRUE(sync_and_compare());
}

TEST_F(Continuity, DetachedPartitionIsWrittenUnderItsOwnName) {
  const auto follower = follow();
  source(
      "ALTER TABLE u RENAME TO u_old; CREATE TABLE u(id int PRIMARY KEY, n int) PARTITION BY RANGE (id); "
      "ALTER TABLE u ATTACH PARTITION u_old FOR VALUES FROM (0) TO (100); CREATE TABLE u_new PARTITION OF u DEFAULT; "
      "INSERT INTO u VALUES (200)");
  ASSERT_TRUE(converges(source, target, *follower));
  source("ALTER TABLE u DETACH PARTITION u_old; INSERT INTO u_old VALUES (9)");
  EXPECT_TRUE(converges(source, target, *follower));
}

TEST_F(Continuity, EachPartitionHasItsOwnRowFilter) {
  source("INSERT INTO p VALUES (50), (101); CREATE PUBLICATION mine FOR TABLE p1 WHERE (id < 10), p2 WHERE (id > 120)");
  ASSERT_TRUE(succeeded(once({"--publication", "mine"})));
  EXPECT_EQ(target("SELECT id FROM p ORDER BY id"), "1\n150");
  EXPECT_TRUE(succeeded(run(command({"verify", "--publication", "mine"}))));
}

TEST_F(Continuity, UnchangedToastValueEntersARowFilter) {
  source(
      "ALTER TABLE t ALTER v SET STORAGE EXTERNAL; UPDATE t SET v = repeat('x', 9000); "
      "CREATE PUBLICATION mine FOR TABLE t WHERE (id > 100), u, p, q");
  flags = {"--publication", "mine"};
  ASSERT_TRUE(succeeded(once(flags)));
  ASSERT_TRUE(succeeded(run(build_command({"sync", "--once"}, events_path))));
  source("UPDATE t SET id = id + 100; INSERT INTO t SELECT generate_series(200, 300)");
  EXPECT_TRUE(sync_and_compare());
}

TEST_F(Continuity, ReplacedEnumHasTheSourcesLabelOrder) {
  target("CREATE TYPE e AS ENUM ('a', 'b'); CREATE TABLE t(id int PRIMARY KEY, v text, s e DEFAULT 'a')");
  ASSERT_TRUE(replicates());
  source(
      "CREATE TYPE f AS ENUM ('b', 'c', 'a'); ALTER TABLE t ALTER s TYPE f USING s::text::f; DROP TYPE e; "
      "ALTER TYPE f RENAME TO e; INSERT INTO t VALUES (3, '', 'c')");
  ASSERT_TRUE(replicates());
  EXPECT_EQ(target("SELECT enum_range(NULL::e)"), "{b,c,a}");
  EXPECT_EQ(target("INSERT INTO t VALUES (4) RETURNING s"), "a");
}

TEST_F(Continuity, CutoverDropsThePartitionColumn) {
  ASSERT_TRUE(succeeded(run(command({"cutover"}))));
  EXPECT_EQ(target("SELECT * FROM q ORDER BY k"), "1|0\n1|10");
}

class StaleTable : public Continuity, public testing::WithParamInterface<std::array<const char*, 3>> {};

TEST_P(StaleTable, FailsAOneShotRunAndIsNotShownAsCurrent) {
  const auto [change, message, repair] = GetParam();
  const auto count_current_tables = [&] {
    const Json tables = Json::parse(run(command({"status", "--json"})).out)["tables"];
    return std::ranges::count(tables, "current", [](const Json& table) { return table["phase"]; });
  };
  ASSERT_TRUE(replicates());
  source(change);
  EXPECT_EQ(count_current_tables(), 3);
  EXPECT_TRUE(failed(once(), 1, {message}));
  EXPECT_EQ(count_current_tables(), 3);
  source(repair);
  EXPECT_TRUE(replicates());
  EXPECT_EQ(count_current_tables(), 4);
}

INSTANTIATE_TEST_SUITE_P(Continuity, StaleTable,
                         testing::Values(std::array{"ALTER TABLE u DROP CONSTRAINT u_pkey",
                                                    R"("u" has no replica identity)",
                                                    "ALTER TABLE u ADD PRIMARY KEY (id)"},
                                         std::array{"ALTER TABLE p1 SET UNLOGGED; DELETE FROM p1", "is unlogged",
                                                    "ALTER TABLE p1 SET LOGGED"}));

TEST_F(Continuity, TableThatTheRoleDoesNotOwnFailsAOneShotRun) {
  const std::string reader = source.name();
  source(
      fmt::format("CREATE ROLE {0} LOGIN REPLICATION; GRANT CREATE ON DATABASE {0} TO {0}; DROP TABLE u, p, q; ALTER "
                  "TABLE t OWNER TO {0}",
                  reader));
  const Words sync{"sync", "--once", source.url_as(reader), target.url()};
  ASSERT_TRUE(succeeded(run(sync)));
  source("CREATE TABLE foreign_owned(id int PRIMARY KEY)");
  EXPECT_TRUE(failed(run(sync), 1, {"foreign_owned", "must be owner"}));
}

}  // namespace
}  // namespace rowtide::test

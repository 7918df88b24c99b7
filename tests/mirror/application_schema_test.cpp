// Schemas as applications create them, in SQLite and in the target.
#include <fmt/core.h>

#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

using ApplicationSchema = MirrorTest;

TEST_F(ApplicationSchema, OnlyTheTablesThatAModuleCreatedAreShadowTables) {
  app(R"(CREATE TABLE notes_content(id INTEGER PRIMARY KEY, body); CREATE TABLE notes_docsize(id, size BLOB);
         CREATE VIRTUAL TABLE notes USING fts5(body, /* external */ c = 'notes_content', content_rowid = 'id', columnsize = 0);
         CREATE TABLE old_content(body); CREATE VIRTUAL TABLE old USING fts4(content="", body);
         CREATE VIRTUAL TABLE own USING fts5(content, body))");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target("SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = 'public'"),
            "notes_content notes_docsize old_content");
}

TEST_F(ApplicationSchema, NewerSyntaxAffectsOnlyItsOwnObject) {
  run_newer_sqlite(app.path(), R"(
    CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT CHECK (octet_length(v) < 9), stored TEXT AS (concat(v, '!')) STORED,
                   virtual TEXT AS (concat(v, '?')));
    CREATE VIEW names AS SELECT group_concat(v ORDER BY id) FROM t; CREATE UNIQUE INDEX large ON t(v) WHERE id > 1_000;
    CREATE TRIGGER fail BEFORE DELETE ON t BEGIN SELECT RAISE(ABORT, 'no ' || old.v); END;
    CREATE TABLE z(id INTEGER PRIMARY KEY); INSERT INTO t(v) VALUES ('a');)");
  EXPECT_TRUE(failed(once(), 0, {"t.virtual", "not copied"}));
  EXPECT_EQ(target("SELECT v, stored, (SELECT count(*) FROM z) FROM t"), "a|a!|0");
  const std::string plan = run(command({"cutover", "--dry-run"})).out;
  for (const std::string object : {"view names", "index large", "trigger fail"}) EXPECT_THAT(plan, HasSubstr(object));

  run_newer_sqlite(app.path(), "CREATE TABLE quota(n INT DEFAULT 1_000);");
  for (const std::string name : {"backfill", "verify"})
    EXPECT_TRUE(failed(run(command({name})), 1, {"quota", "cannot parse"})) << name;
  EXPECT_THAT(run(command({"doctor"})).out, HasSubstr("cannot parse"));
  configure("tables: {quota: {enabled: false}}");
  EXPECT_TRUE(succeeded(once()));
}

TEST_F(ApplicationSchema, NamesMatchInAnyCaseUnlessThatIsAmbiguous) {
  app("CREATE TABLE Media(MediaId INTEGER PRIMARY KEY, VolumeName TEXT, Secret TEXT); CREATE INDEX by_name ON "
      "Media(VolumeName); INSERT INTO Media VALUES (1, 'a', 's')");
  target("CREATE TABLE Media(MediaId serial PRIMARY KEY, VolumeName text NOT NULL, Secret text)");
  const auto follower = follow();
  app("INSERT INTO Media VALUES (2, 'b', 's'); UPDATE Media SET VolumeName = 'c' WHERE MediaId = 1");
  EXPECT_EQ(target.await("SELECT * FROM media ORDER BY 1", "1|c|s\n2|b|s"), "1|c|s\n2|b|s");
  EXPECT_THAT(run(command({"status", "--json"})).out, HasSubstr(R"("rows":2)"));
  follower->stop();
  configure("tables: {Media: {exclude_columns: [Secret]}}");
  ASSERT_TRUE(succeeded(run(command({"cutover"}))));
  EXPECT_EQ(target("INSERT INTO media(volumename) VALUES ('d'); SELECT max(mediaid), count(secret) FROM media"), "3|0");
  EXPECT_EQ(target("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "1");

  target(R"(CREATE SCHEMA twice; CREATE TABLE twice.media(); CREATE TABLE twice."MEDIA"())");
  EXPECT_TRUE(failed(once({"--schema", "twice"}), 1, {"MEDIA and media"}));
}

constexpr const char* family_tables = R"(
  CREATE TABLE parent(id int PRIMARY KEY, name text NOT NULL UNIQUE, stamp int);
  CREATE TABLE child(id int PRIMARY KEY, parent int NOT NULL REFERENCES parent ON DELETE CASCADE, stamp int);)";
constexpr const char* family_rows =
    "INSERT INTO parent VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0); INSERT INTO child VALUES (1, 1, 0), (2, 2, 0)";
constexpr const char* stamp_triggers = R"(
  CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.stamp = 99; RETURN NEW; END';
  CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON parent FOR EACH ROW EXECUTE FUNCTION stamp();
  CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON child FOR EACH ROW EXECUTE FUNCTION stamp();)";

TEST_F(ApplicationSchema, TriggersAreSuppressedAndForeignKeysStillHold) {
  app(std::string(family_tables) + family_rows);
  target(std::string(family_tables) + stamp_triggers);
  ASSERT_TRUE(mirrors());
  app("INSERT INTO child VALUES (3, 7, 0), (4, 3, 0); DELETE FROM parent WHERE id = 1; UPDATE parent SET stamp = 1");
  EXPECT_TRUE(failed(once(), 1, {"2 rows in quarantine"}));
  EXPECT_EQ(target("SELECT count(*), max(parent.stamp), max(child.stamp) FROM child JOIN parent ON parent.id = parent"),
            "3|1|0");
  app("DELETE FROM child WHERE id IN (1, 3)");
  EXPECT_TRUE(mirrors());
}

TEST_F(ApplicationSchema, ACascadeDeletesNoRowThatTheSourceKeeps) {
  app(std::string(family_tables) + family_rows + "; INSERT INTO child VALUES (3, 3, 0)");
  target(family_tables + std::string("CREATE TABLE own(parent int REFERENCES parent ON DELETE CASCADE)"));
  ASSERT_TRUE(mirrors());
  target("INSERT INTO own VALUES (2)");
  app("DELETE FROM parent WHERE id = 2; DELETE FROM child WHERE id = 2");
  ASSERT_TRUE(mirrors());
  app("DELETE FROM parent; UPDATE child SET stamp = 1 WHERE id = 3");
  EXPECT_TRUE(failed(once(), 1, {"2 rows in quarantine", "that the source keeps"}));
  EXPECT_EQ(target("SELECT count(*), sum(stamp), (SELECT count(*) FROM own) FROM child"), "2|1|0");
}

TEST_F(ApplicationSchema, ATriggerOnAPartitionIsSuppressed) {
  app(std::string(family_tables) + family_rows);
  target(R"(CREATE TABLE parent(id int PRIMARY KEY, name text, stamp int);
            CREATE TABLE child(id int PRIMARY KEY, parent int REFERENCES parent, stamp int) PARTITION BY RANGE (id);
            CREATE TABLE part PARTITION OF child DEFAULT;
            CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.stamp = 99; RETURN NEW; END';
            CREATE TRIGGER stamp BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION stamp())");
  EXPECT_TRUE(mirrors());
}

TEST_F(ApplicationSchema, ARoleThatCannotSuppressTriggersIsRefused) {
  app(std::string(family_tables) + family_rows);
  target(fmt::format("CREATE ROLE {0} LOGIN; ALTER DATABASE {0} OWNER TO {0}; SET ROLE {0}; {1} {2} RESET ROLE",
                     target.name(), family_tables, stamp_triggers));
  const Words sync{"sync", "--once", app.path(), target.url_as(target.name())};
  EXPECT_TRUE(failed(run(sync), 1, {"session_replication_role"}));
  target("DROP FUNCTION stamp CASCADE");
  EXPECT_TRUE(succeeded(run(sync)));
}

TEST_F(ApplicationSchema, UniqueValuesAreExchangedUnderACascade) {
  app(std::string(family_tables) + family_rows);
  target(family_tables + std::string("ALTER TABLE parent ADD CHECK (id < 9)"));
  ASSERT_TRUE(mirrors());
  const std::string rotate =
      "UPDATE parent SET name = name || '_'; "
      "UPDATE parent SET name = substr('bca', instr('abc', rtrim(name, '_')), 1);";
  app(rotate);
  ASSERT_TRUE(mirrors());
  app(rotate + "INSERT INTO parent VALUES (9, 'rejected', 0)");
  EXPECT_TRUE(failed(once(), 1, {"1 row in quarantine"}));
  EXPECT_EQ(target("SELECT string_agg(name, '' ORDER BY id), (SELECT count(*) FROM child) FROM parent"), "cab|2");
}

TEST_F(ApplicationSchema, ARenamedOrDroppedColumnNoLongerRequiresAValue) {
  app(std::string(family_tables) + family_rows);
  target(family_tables +
         std::string("ALTER TABLE child ALTER stamp SET NOT NULL; ALTER TABLE parent ALTER name SET DEFAULT ''"));
  ASSERT_TRUE(mirrors());
  app("ALTER TABLE parent RENAME name TO title; ALTER TABLE parent RENAME id TO number; ALTER TABLE child DROP stamp;"
      "INSERT INTO parent VALUES (4, 'd', 0), (5, 'e', 0); INSERT INTO child VALUES (3, 4)");
  EXPECT_TRUE(mirrors());
}

TEST_F(ApplicationSchema, ATableThatGainsAKeyNoLongerRequiresARowid) {
  app("CREATE TABLE t(a INT, b TEXT); INSERT INTO t VALUES (1, 'x')");
  const auto follower = follow();
  app("BEGIN; DROP TABLE t; CREATE TABLE t(a INTEGER PRIMARY KEY, b TEXT); INSERT INTO t VALUES (2, 'y'); COMMIT");
  ASSERT_TRUE(converges(*follower));
  app("INSERT INTO t VALUES (3, 'z')");
  EXPECT_TRUE(converges(*follower));
}

TEST_F(ApplicationSchema, DoctorFindsAMisspeltType) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY, a, b, c)");
  configure("tables: {t: {types: {a: timestampz, b: 'varchar(0)', c: inet}}}");
  const Outcome outcome = run(command({"doctor"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              testing::AllOf(HasSubstr("no type timestampz"), HasSubstr("varchar(0)"), Not(HasSubstr("inet"))));
}

TEST_F(ApplicationSchema, NestedMergeKeysAreLimited) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  std::string yaml = "tables:\n  m0: &m0 {enabled: false}\n";
  for (int level = 1; level <= 15; ++level)
    yaml += fmt::format("  m{0}: &m{0} {{<<: [*m{1}, *m{1}, *m{1}, *m{1}]}}\n", level, level - 1);
  configure(yaml);
  EXPECT_TRUE(failed(once(), 2, {"more than 100"}));
}

}  // namespace
}  // namespace rowtide::test

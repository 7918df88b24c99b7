// Moving an application from PostgreSQL.
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

constexpr const char* shop = R"(
  CREATE SCHEMA other; CREATE SEQUENCE other.tickets START 100 INCREMENT 5; CREATE SEQUENCE down INCREMENT -1;
  CREATE SEQUENCE unused START 9;
  CREATE TABLE customer(id serial PRIMARY KEY, mail text NOT NULL, age int CHECK (age > 0), since date DEFAULT current_date);
  CREATE UNIQUE INDEX by_mail ON customer(mail); ALTER TABLE customer REPLICA IDENTITY USING INDEX by_mail;
  CREATE INDEX folded ON customer(lower(mail) DESC) INCLUDE (age) WHERE age > 17;
  CREATE TABLE other."Order"(id bigint GENERATED ALWAYS AS IDENTITY (INCREMENT 2) PRIMARY KEY,
    customer int REFERENCES customer ON DELETE CASCADE DEFERRABLE, ticket int DEFAULT nextval('other.tickets') UNIQUE,
    during int4range, EXCLUDE USING gist (during WITH &&));
  INSERT INTO customer(mail) VALUES ('a'), ('b'), ('c'); DELETE FROM customer WHERE id = 3;
  INSERT INTO other."Order"(customer) VALUES (1), (2); SELECT nextval('down'), nextval('down'))";

constexpr const char* definitions = R"(
  SELECT indexdef FROM pg_indexes WHERE schemaname IN ('public', 'other') UNION ALL
  SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace::regnamespace::text IN ('public', 'other')
  UNION ALL SELECT concat_ws(' ', table_name, column_name, column_default, is_nullable, identity_generation)
  FROM information_schema.columns WHERE table_schema IN ('public', 'other') UNION ALL
  SELECT s::text FROM pg_sequences s WHERE schemaname <> 'rowtide' ORDER BY 1)";

class CutoverFromPostgres : public ReplicaTest {
 protected:
  std::string slots() {
    return source("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()");
  }
};

TEST_F(CutoverFromPostgres, TheTargetEndsUpDefinedAsTheSourceIs) {
  source(shop);
  ASSERT_TRUE(replicates());
  ASSERT_TRUE(succeeded(run(command({"migrate", "--indexes"}))));
  source("INSERT INTO customer(mail) VALUES ('late'); CREATE SCHEMA x; CREATE VIEW x.v AS SELECT 1");
  const Outcome outcome = run(command({"cutover"}));
  ASSERT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("not carried over: the view x.v"));
  EXPECT_EQ(target(definitions), source(definitions)) << outcome.out;
  EXPECT_EQ(target("INSERT INTO customer(mail) VALUES ('new') RETURNING id, nextval('unused')"), "5|9");
  EXPECT_EQ(slots(), "0");
  EXPECT_TRUE(failed(once({"--recopy"}), 1, {"cut over"}));
  EXPECT_EQ(slots(), "0");
}

TEST_F(CutoverFromPostgres, ATargetWithTheSameSchemaNeedsOnlyItsSequencesSet) {
  on_both(shop);
  target("TRUNCATE customer CASCADE; SELECT setval('customer_id_seq', 1), setval('other.tickets', 500)");
  const Outcome outcome = run(command({"cutover"}));
  ASSERT_TRUE(succeeded(outcome));
  for (const char* word : {"ALTER", "CREATE", "not carried"}) EXPECT_THAT(outcome.out, Not(HasSubstr(word)));
  EXPECT_EQ(target("SELECT nextval('customer_id_seq'), nextval('other.tickets')"), "4|505");
}

TEST_F(CutoverFromPostgres, SequencesFollowTheirTablesToAnotherSchema) {
  source(shop);
  const Outcome outcome = run(command({"cutover", "--schema", "moved"}));
  ASSERT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out, Not(HasSubstr("not carried")));
  EXPECT_EQ(target(R"(INSERT INTO moved."Order"(customer) VALUES (1) RETURNING id, ticket)"), "5|110");
}

TEST_F(CutoverFromPostgres, RejectedStatementRollsBackUnlessIncompleteIsAllowed) {
  source("CREATE TABLE t(id int PRIMARY KEY, code jsonb CONSTRAINT code_once UNIQUE, n int DEFAULT 7)");
  target("CREATE TABLE t(id int PRIMARY KEY, code json, n int)");
  EXPECT_TRUE(failed(run(command({"cutover"})), 1, {"code_once", "--allow-incomplete"}));
  EXPECT_EQ(target("SELECT count(*) FROM pg_attrdef WHERE adrelid = 't'::regclass"), "0");
  source("INSERT INTO t VALUES (1, '1')");
  ASSERT_TRUE(streams());

  const Outcome outcome = run(command({"cutover", "--allow-incomplete"}));
  ASSERT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("not carried over: t: the constraint code_once"));
  EXPECT_EQ(target("INSERT INTO t VALUES (2) RETURNING n"), "7");
  EXPECT_EQ(slots(), "0");
}

TEST_F(CutoverFromPostgres, AnOpenOrLateWriteIsRefused) {
  source("CREATE TABLE t(id serial PRIMARY KEY)");
  ASSERT_TRUE(replicates());
  source("BEGIN; INSERT INTO t DEFAULT VALUES");
  EXPECT_TRUE(failed(run(command({"cutover"})), 1, {"still changing"}));
  source("COMMIT");

  Sql reader(target.url());
  reader("BEGIN; TABLE t");
  const auto process = start(command({"cutover"}));
  ASSERT_EQ(target.await("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted", "1"), "1");
  source("INSERT INTO t DEFAULT VALUES");
  reader("COMMIT");
  EXPECT_TRUE(failed(process->wait(), 1, {"still changing"}));
  EXPECT_EQ(slots(), "1");
  EXPECT_TRUE(succeeded(run(command({"cutover"}))));
  EXPECT_EQ(target("INSERT INTO t DEFAULT VALUES RETURNING id"), "3");
}

}  // namespace
}  // namespace rowtide::test

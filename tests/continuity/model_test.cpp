// Random DDL and DML while rowtide runs, is suspended and is killed. The source is the model for both targets.
#include <array>
#include <thread>
#include <utility>

#include "continuity/two_targets.hpp"
#include "support/random.hpp"

namespace rowtide::test {
namespace {

constexpr int round_count = 4;
constexpr int steps_per_round = 45;

// The key of `global` includes the partition column. That of `local` is unique only within a partition.
constexpr const char* model_schema = R"(
  CREATE TYPE e AS ENUM ('l0', 'l1');
  CREATE TABLE t0(id int PRIMARY KEY, k int NOT NULL, body text, s e); ALTER TABLE t0 ALTER body SET STORAGE EXTERNAL;
  CREATE TABLE t1(id int PRIMARY KEY, k int NOT NULL);
  CREATE TABLE t2(id int NOT NULL, k int NOT NULL, body text); ALTER TABLE t2 REPLICA IDENTITY FULL;
  CREATE TABLE global(id int, k int, body text, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
  CREATE TABLE global0 PARTITION OF global FOR VALUES IN (0); CREATE TABLE global1 PARTITION OF global FOR VALUES IN (1);
  CREATE TABLE local(id int NOT NULL, k int NOT NULL) PARTITION BY LIST (k);
  CREATE TABLE local0 PARTITION OF local (PRIMARY KEY (id)) FOR VALUES IN (0);
  CREATE TABLE local1 PARTITION OF local (PRIMARY KEY (id)) FOR VALUES IN (1);
  SET lock_timeout = '100ms')";

/// Gives every table what a one-shot run requires: persistence, a replica identity and a complete publication.
constexpr const char* restore_requirements = R"(DO $$ DECLARE r record; BEGIN
  FOR r IN SELECT oid::regclass name, * FROM pg_class WHERE relkind IN ('r', 'p') AND relnamespace = 'public'::regnamespace LOOP
    IF r.relpersistence = 'u' THEN EXECUTE format('ALTER TABLE %s SET LOGGED', r.name); END IF;
    IF r.relkind = 'r' AND r.relreplident <> 'f' AND (NOT EXISTS (SELECT FROM pg_index WHERE indrelid = r.oid AND indisprimary)
        OR r.relispartition AND EXISTS (SELECT FROM pg_partition_tree(pg_partition_root(r.oid)) WHERE isleaf
          AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = relid AND indisprimary))) THEN
      EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', r.name);
    END IF;
    IF NOT r.relispartition AND EXISTS (SELECT FROM pg_publication p WHERE pubname = 'listed'
        AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = r.oid)) THEN
      EXECUTE format('ALTER PUBLICATION listed ADD TABLE %s', r.name);
    END IF;
  END LOOP;
  IF EXISTS (SELECT FROM pg_publication WHERE NOT pubinsert) THEN
    ALTER PUBLICATION listed SET (publish = 'insert, update, delete, truncate');
  END IF; END $$)";

/// Many of its statements are invalid for the schema of the moment. The test ignores those.
class StatementGenerator {
 public:
  explicit StatementGenerator(int seed) : random_(seed) {}

  std::string generate_dml(const std::string& table) {
    const int id = random_.below(12);
    return random_.pick(
        {fmt::format(
             "INSERT INTO {}(id, k) SELECT n, (n + {}) % 3 FROM generate_series({}, {}) n WHERE (n + {}) % 3 < 2 "
             "ON CONFLICT DO NOTHING",
             table, id, id, id + (random_.one_in(4) ? 90 : 3), id),
         fmt::format("INSERT INTO {}(id, k) VALUES ({}, {}) ON CONFLICT DO NOTHING", table, id,
                     std::isdigit(table.back()) != 0 && table.front() != 't' ? table.back() - '0' : random_.below(3)),
         fmt::format("UPDATE {} SET body = repeat('{}', {}) WHERE id % 3 = {}", table, id, random_.pick({"1", "3000"}),
                     id % 3),
         fmt::format("UPDATE {} SET c{} = '{}' WHERE id % 2 = {}", table, random_.below(3), id, id % 2),
         fmt::format("UPDATE {} SET s = (enum_range(s))[{}] WHERE id % 2 = {}", table, 1 + random_.below(3), id % 2),
         fmt::format("UPDATE {} SET id = id + 100 WHERE id = {}", table, id),
         fmt::format("UPDATE {} SET k = {} WHERE id = {}", table, random_.below(3), id),
         fmt::format("DELETE FROM {} WHERE id % 7 = {}", table, id)});
  }

  /// One to three statements. Most are DDL, a write that it may hide from the stream, and the DDL that undoes it.
  Words generate_step() {
    const std::string root = random_.pick({"global", "local"});
    const int number = random_.below(3);
    const std::string partition = root + std::to_string(number);
    const std::string plain = pick_plain_table();
    const std::string table = random_.one_in(3) ? root : plain;
    const std::string leaf = random_.one_in(2) ? partition : plain;
    const std::string column = fmt::format("c{}", random_.below(3));
    const std::string other_column = fmt::format("c{}", random_.below(3));
    const std::string other_table = pick_plain_table();
    const std::string label = fmt::format("'l{}'", random_.below(4));
    const std::string other_label = fmt::format("'l{}'", random_.below(4));
    const auto alter = [](const std::string& name, const std::string& action) {
      return "ALTER TABLE " + name + ' ' + action;
    };
    const std::string attach = alter(root, fmt::format("ATTACH PARTITION {} FOR VALUES IN ({})", partition, number));
    const std::string create_partition =
        fmt::format("CREATE {}TABLE {} PARTITION OF {} {} FOR VALUES IN ({})", random_.one_in(3) ? "UNLOGGED " : "",
                    partition, root, root == "local" ? "(PRIMARY KEY (id))" : "", number);
    const std::vector<Words> steps{
        {alter(root, "DETACH PARTITION " + partition), generate_dml(partition), attach},
        {attach},
        {create_partition, generate_dml(partition)},
        {create_partition, generate_dml(partition), "DROP TABLE " + partition},
        {alter(leaf, "SET UNLOGGED"), generate_dml(leaf), alter(leaf, "SET LOGGED")},
        {"TRUNCATE " + leaf, "TRUNCATE " + random_.pick({leaf, table}), generate_dml(leaf)},
        {"VACUUM FULL " + table},
        {"ALTER PUBLICATION listed DROP TABLE " + table, generate_dml(table),
         "ALTER PUBLICATION listed ADD TABLE " + table},
        {"ALTER PUBLICATION listed SET (publish = 'truncate')", generate_dml(table),
         "ALTER PUBLICATION listed SET (publish = 'insert, update, delete, truncate')"},
        {fmt::format("ALTER TABLE {0} DROP CONSTRAINT {0}_pkey, REPLICA IDENTITY FULL", plain),
         fmt::format("INSERT INTO {0}(id, k) SELECT id, 9 FROM {0} WHERE k < 9 LIMIT 2", plain),
         fmt::format("DELETE FROM {0} WHERE k < 9 AND id IN (SELECT id FROM {0} WHERE k = 9); "
                     "ALTER TABLE {0} ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT",
                     plain)},
        {alter(plain, "RENAME TO temporary"), generate_dml("temporary"), alter("temporary", "RENAME TO " + plain)},
        {alter(plain, "RENAME TO temporary"), alter(other_table, "RENAME TO " + plain),
         alter("temporary", "RENAME TO " + other_table)},
        {alter(plain, "RENAME TO " + other_table), generate_dml(other_table)},
        {fmt::format("CREATE TABLE {}(id int PRIMARY KEY, k int NOT NULL, s e)", plain), generate_dml(plain)},
        {"DROP TABLE " + plain, fmt::format("CREATE TABLE {}(id int PRIMARY KEY, k int NOT NULL, body text)", plain)},
        {alter(table, "ADD " + column + random_.pick({" int", " text", " int DEFAULT 7", " int DEFAULT random() * 9"})),
         generate_dml(table)},
        {alter(table, "ADD " + column + " int"), generate_dml(table),
         alter(table, "DROP " + other_column + " CASCADE")},
        {alter(table, fmt::format("ADD {} bigint GENERATED ALWAYS AS (id + {}) STORED", column, number))},
        {alter(table, fmt::format("RENAME {} TO {}", column, other_column)), generate_dml(table),
         alter(table, fmt::format("RENAME {} TO c{}", other_column, number))},
        {alter(table, fmt::format("ALTER {0} TYPE {1} USING {0}::int + 1", column, random_.pick({"bigint", "text"})))},
        {fmt::format("ALTER TYPE e ADD VALUE {} BEFORE {}", label, other_label), generate_dml(plain)},
        {fmt::format("ALTER TYPE e RENAME VALUE {} TO {}", label, other_label), generate_dml(plain),
         "ALTER TYPE e ADD VALUE " + label},
        {"CREATE TYPE replacement AS ENUM ('l3', 'l2', 'l1', 'l0')",
         alter(plain, "ALTER s TYPE replacement USING s::text::replacement"),
         "DROP TYPE e; ALTER TYPE replacement RENAME TO e"}};
    if (!random_.one_in(3)) return {generate_dml(random_.one_in(4) ? leaf : table)};
    Words step = steps.at(static_cast<std::size_t>(random_.below(static_cast<int>(steps.size()))));
    if (random_.one_in(6)) step.pop_back();
    return step;
  }

 private:
  std::string pick_plain_table() { return fmt::format("t{}", random_.below(4)); }

  Random random_;
};

class Model : public TwoTargetsTest, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    source(model_schema);
    const std::string publication =
        std::array{"", "everything FOR ALL TABLES", "listed", "listed WITH (publish_via_partition_root)"}.at(
            static_cast<std::size_t>(GetParam() % 4));
    if (publication.empty()) return;
    source("CREATE PUBLICATION " + publication);
    flags = {"--publication", publication.substr(0, publication.find(' '))};
  }

  void execute_step(const Words& statements) {
    std::string transaction;
    for (const std::string& statement : statements) transaction += statement + "; ";
    for (const std::string& sql : random.one_in(3) ? Words{transaction} : statements) {
      try {
        source(sql);
        history += sql + '\n';
      } catch (const std::runtime_error&) {
        continue;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{random.one_in(12) ? 150 : 2});
    }
  }

  /// Starts, suspends, resumes or kills the process.
  void disturb_process(std::unique_ptr<Process>& process, const std::string& target_address) {
    if (!process) {
      process = start(build_command({"sync"}, target_address));
    } else if (const int signal =
                   std::array{SIGSTOP, SIGCONT, SIGCONT, SIGKILL}.at(static_cast<std::size_t>(random.below(4)));
               signal != SIGKILL) {
      ::kill(process->id(), signal);
    } else {
      kill_process(process);
    }
  }

  void kill_process(std::unique_ptr<Process>& process) {
    if (!process) return;
    const Outcome outcome = std::exchange(process, nullptr)->stop(SIGKILL);
    history += outcome.log + "-- killed\n";
    EXPECT_EQ(outcome.status, 128 + SIGKILL) << history;
  }

  Random random{-GetParam()};
  std::string history;
};

TEST_P(Model, TablesAndReplayedEventsEqualTheSource) {
  StatementGenerator generator(GetParam());
  for (const char* table : {"t0", "t1", "t2", "global", "local"})
    source(fmt::format("INSERT INTO {}(id, k) SELECT n, n % 2 FROM generate_series(0, 9) n", table));
  source(restore_requirements);
  ASSERT_TRUE(sync_and_compare());
  for (int round = 0; round < round_count; ++round) {
    std::unique_ptr<Process> table_sync;
    std::unique_ptr<Process> event_sync;
    for (int step = 0; step < steps_per_round; ++step) {
      if (random.one_in(table_sync ? 9 : 4)) disturb_process(table_sync, target.url());
      if (random.one_in(event_sync ? 9 : 4)) disturb_process(event_sync, events_path);
      execute_step(generator.generate_step());
    }
    kill_process(table_sync);
    kill_process(event_sync);
    source(fmt::format("SET LOCAL lock_timeout = 0; {}", restore_requirements));
    ASSERT_TRUE(sync_and_compare()) << history;
    history += "-- compared\n";
  }
}

INSTANTIATE_TEST_SUITE_P(Continuity, Model, seeds(4));

}  // namespace
}  // namespace rowtide::test

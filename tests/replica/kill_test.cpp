// Whatever the source does, and whoever crashes, the target ends equal and never shows half of a transaction.
#include <atomic>
#include <thread>

#include "support/random.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* tables = R"(
  CREATE TABLE account(id int PRIMARY KEY, balance int, note text); ALTER TABLE account ALTER note SET STORAGE EXTERNAL;
  CREATE TABLE entry(amount int); ALTER TABLE entry REPLICA IDENTITY FULL;
  CREATE TABLE bucket(id int PRIMARY KEY, amount int) PARTITION BY RANGE (id);
  CREATE TABLE bucket0 PARTITION OF bucket FOR VALUES FROM (0) TO (100);
  INSERT INTO account SELECT i, 0, repeat('n', CASE WHEN i % 500 = 0 THEN 5000 ELSE 150 END) FROM generate_series(0, 39999) i;
  INSERT INTO bucket SELECT generate_series(0, 49), 0)";

/// Every transaction leaves this at zero.
constexpr const char* total =
    "SELECT (SELECT sum(balance) FROM account) + (SELECT coalesce(sum(amount), 0) FROM entry) + (SELECT sum(amount) "
    "FROM bucket)";

std::string transaction(Random& random) {
  const int amount = 1 + random.below(5);
  const int id = random.one_in(5) ? 500 * random.below(80) : random.below(40'000);
  const auto take = [&](const std::string& given) {
    return fmt::format(
        "WITH given AS ({} RETURNING 1) UPDATE account SET balance = balance - {} * (SELECT count(*) FROM given) WHERE "
        "id = {}",
        given, amount, id);
  };
  switch (random.below(random.one_in(20) ? 8 : 5)) {
    case 0: return take(fmt::format("INSERT INTO entry(amount) VALUES ({0}), ({0})", amount));
    case 1:
      return take(fmt::format("UPDATE bucket SET amount = amount + {} WHERE id % 10 = {}", amount, random.below(10)));
    case 2:
      return take(
          fmt::format("UPDATE entry SET amount = amount + {} WHERE ctid = (SELECT max(ctid) FROM entry)", amount));
    case 3:
      return fmt::format(
          "WITH gone AS (DELETE FROM entry WHERE ctid = (SELECT min(ctid) FROM entry) RETURNING amount) "
          "UPDATE account SET balance = balance + coalesce((TABLE gone), 0) WHERE id = {}",
          id);
    case 4:
      return fmt::format(
          "UPDATE account SET id = -1 - id WHERE id = {0}; UPDATE account SET id = -1 - id WHERE id = -1 - {0}", id);
    case 5:
      return fmt::format(
          "BEGIN; UPDATE account SET balance = balance + 1 - id % 2 * 2 WHERE id / 2000 = {}; SAVEPOINT s; "
          "UPDATE account SET balance = 9 WHERE id / 1000 = {}; ROLLBACK TO s; COMMIT",
          random.below(20), random.below(40));
    case 6:
      return "LOCK entry; UPDATE account SET balance = balance + (SELECT coalesce(sum(amount), 0) FROM entry) WHERE id "
             "= 7; TRUNCATE entry";
    default:
      return fmt::format("UPDATE bucket SET id = id % 100 + {} WHERE id % 100 = {}", 100 * random.below(4),
                         random.below(50));
  }
}

std::string schema_change(Random& random) {
  const std::string table = random.pick({"account", "entry", "bucket"});
  const int number = random.below(4);
  return random.pick(
      {fmt::format("ALTER TABLE {} ADD c{} int DEFAULT {}", table, number, random.pick({"NULL", "3", "random() * 9"})),
       fmt::format("ALTER TABLE {} DROP c{}", table, number),
       fmt::format("ALTER TABLE {} RENAME c{} TO c{}", table, number, random.below(4)),
       fmt::format("ALTER TABLE {0} ALTER c{1} TYPE bigint USING c{1} + 1", table, number),
       fmt::format("CREATE TABLE bucket{0} PARTITION OF bucket FOR VALUES FROM ({0}00) TO ({0}99)", number),
       fmt::format("CREATE TABLE more{0}(id serial PRIMARY KEY); INSERT INTO more{0} DEFAULT VALUES", number)});
}

/// Calls `act` over and over. It may well fail: a server is down, a column is gone, two writers deadlock.
std::jthread keep_doing(const std::string& url, int seed, std::chrono::milliseconds pause,
                        const std::function<void(Sql&, Random&)>& act) {
  return std::jthread([=](const std::stop_token& stop) {
    Sql session(url);
    for (Random random(seed); !stop.stop_requested(); std::this_thread::sleep_for(pause)) {
      try {
        act(session, random);
      } catch (const std::runtime_error&) {
        session = Sql(url);
      }
    }
  });
}

class RandomCrashes : public ProgramTest, public testing::WithParamInterface<int> {};

TEST_P(RandomCrashes, EndEqualAndNeverBreakTheSum) {
  Server source_server(Words{"deadlock_timeout=50ms"});
  Server target_server(Words{});
  Postgres source(source_server);
  Postgres target(target_server);
  source(tables);
  const Words sync{"sync", source.url(), target.url()};
  std::atomic<bool> is_copied = false;
  std::atomic<int> right_sums = 0;
  std::atomic<int> wrong_sums = 0;
  std::string logs;
  {
    const auto write = [](Sql& session, Random& random) { session(transaction(random)); };
    const std::array others{keep_doing(source.url(), GetParam(), 4ms, write),
                            keep_doing(source.url(), -GetParam(), 4ms, write),
                            keep_doing(source.url(), GetParam(), 250ms,
                                       [](Sql& session, Random& random) { session(schema_change(random)); }),
                            keep_doing(target.url(), 0, 20ms, [&](Sql& session, Random&) {
                              if (is_copied) ++(session(total) == "0" ? right_sums : wrong_sums);
                            })};
    Random random(GetParam());
    for (int life = 0; life < 12; ++life) {
      const auto follower = start(sync);
      if (life % 4 == 3) {
        ASSERT_TRUE(follower->logs("following")) << logs << follower->log();
        is_copied = true;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{random.below(is_copied ? 1200 : 400)});
      if (is_copied && random.one_in(2)) {
        Server& server = random.one_in(2) ? source_server : target_server;
        server.crash();
        server.start();
        std::this_thread::sleep_for(std::chrono::milliseconds{random.below(1000)});
      }
      const Outcome outcome = follower->stop(SIGKILL);
      logs += outcome.log + "killed\n";
      ASSERT_EQ(outcome.status, 128 + SIGKILL) << logs;
    }
  }
  ASSERT_EQ(source(total), "0");
  ASSERT_TRUE(succeeded(run({"sync", "--once", source.url(), target.url()}))) << logs;
  EXPECT_EQ(difference(source, target), "") << logs;
  EXPECT_THAT(logs, Not(HasSubstr("found no row")));
  EXPECT_EQ(wrong_sums, 0) << logs;
  EXPECT_GT(right_sums, 0);
}

INSTANTIATE_TEST_SUITE_P(Faults, RandomCrashes, seeds(2));

}  // namespace
}  // namespace rowtide::test

// Four sources and two workers on three servers, while any of them may be killed.
#include "jetstream/cluster.hpp"

#include <fmt/core.h>

#include <thread>

#include "support/random.hpp"
#include "support/replica.hpp"

namespace rowtide::test {
namespace {

using namespace std::chrono_literals;

class ThreeServers : public ProgramTest, public testing::WithParamInterface<int> {
 protected:
  /// Money moves between two tables, so their sum shows half a transaction.
  static std::string transfer(Random& random, int step) {
    return fmt::format(
        R"(BEGIN; UPDATE wallets SET cents = cents - {0} WHERE id = {1}; INSERT INTO spent VALUES ({2}, {0});
                          INSERT INTO notes VALUES ({2}, '{3}'); DELETE FROM notes WHERE id = {4}; COMMIT)",
        random.below(100), random.below(3), step, std::string(random.one_in(20) ? 200'000 : 9, 'x'),
        random.below(step));
  }

  std::string on_source(std::size_t index, const std::string& sql) {
    return index < files.size() ? files[index](sql) : database(sql);
  }

  /// The first source and table that the target does not have exactly.
  std::string difference() {
    for (std::size_t index = 0; index < sources; ++index) {
      for (const char* rows : {"id, cents FROM wallets", "id, cents FROM spent", "id, length(body) FROM notes"}) {
        if (on_source(index, fmt::format("SELECT {} ORDER BY 1", rows)) !=
            target(fmt::format("SELECT {} WHERE _instance = 's{}' ORDER BY 1", rows, index)))
          return fmt::format("{} of s{}", rows, index);
      }
    }
    return "";
  }

  std::string logs() {
    std::string text;
    for (const auto& process : processes) text += process->log() + '\n';
    return text;
  }

  void restart(std::size_t index) {
    if (processes[index]) {
      EXPECT_TRUE(failed(processes[index]->stop(SIGKILL), 128 + SIGKILL, {}));
    }
    const std::string stream = fmt::format("nats://{},{}/CDC", cluster.host(index % 3), cluster.host((index + 1) % 3));
    if (index >= sources) {
      const std::string tables = index == sources ? "wallets,spent" : "notes";
      processes[index] = start({"sync", stream, target.url(), "--tables", tables, "--name", tables});
    } else {
      processes[index] = start({"sync", index < files.size() ? files[index].path().string() : database.url(), stream,
                                "--instance", fmt::format("s{}", index), "--replicas", "3"});
    }
  }

  static constexpr std::size_t sources = 4;
  Cluster cluster{3};
  std::array<Sqlite, 3> files{Sqlite{directory / "0.db"}, Sqlite{directory / "1.db"}, Sqlite{directory / "2.db"}};
  Postgres database;
  Postgres target;
  std::array<std::unique_ptr<Process>, sources + 2> processes;
};

TEST_P(ThreeServers, EndWithTheTargetEqualToTheSources) {
  Random random(GetParam());
  for (std::size_t index = 0; index < sources; ++index) {
    on_source(
        index,
        R"(CREATE TABLE wallets(id bigint PRIMARY KEY, cents bigint); CREATE TABLE spent(id bigint PRIMARY KEY, cents bigint);
                        CREATE TABLE notes(id bigint PRIMARY KEY, body text); INSERT INTO wallets VALUES (0, 0), (1, 0), (2, 0))");
  }
  for (std::size_t index = 0; index < processes.size(); ++index) restart(index);
  ASSERT_EQ(target.await("SELECT count(*) FROM wallets WHERE NOT EXISTS (TABLE notes)", "12"), "12") << logs();

  int step = 0;
  const auto work_for = [&](std::chrono::seconds time) {
    for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
      on_source(static_cast<std::size_t>(random.below(sources)), transfer(random, ++step));
      ASSERT_EQ(
          target("SELECT _instance FROM (TABLE wallets UNION ALL TABLE spent) money GROUP BY 1 HAVING sum(cents) <> 0"),
          "");
      if (random.one_in(30)) restart(static_cast<std::size_t>(random.below(sources + 2)));
      std::this_thread::sleep_for(std::chrono::milliseconds{random.below(20)});
    }
  };
  for (int round = 0; round < 2; ++round) {
    const std::size_t leader = cluster.leader();
    work_for(2s);
    cluster.kill(leader);
    work_for(4s);
    ASSERT_TRUE(wait_until([&] { return difference().empty(); })) << difference() << '\n' << logs();
    cluster.start(leader);
  }
  work_for(2s);
  EXPECT_TRUE(wait_until([&] { return difference().empty(); })) << difference() << '\n' << logs();
  for (const auto& process : processes) EXPECT_TRUE(succeeded(process->stop()));
}

INSTANTIATE_TEST_SUITE_P(Faults, ThreeServers, seeds(1));

}  // namespace
}  // namespace rowtide::test

// rowtide must not block or alter the other clients of either server.
#include <unistd.h>

#include "support/replica.hpp"

namespace rowtide::test {
namespace {

class ServerSafety : public ProgramTest {
 protected:
  void SetUp() override { source("CREATE TABLE t(id int PRIMARY KEY)"); }

  void set_standby_names(const std::string& names) {
    source(fmt::format("ALTER SYSTEM SET synchronous_standby_names = '{}'", names));
    source("SELECT pg_reload_conf()");
    ASSERT_EQ(source.await("SHOW synchronous_standby_names", names), names);
  }

  std::unique_ptr<Process> start_sync() {
    auto process = start({"sync", source.url(), target.url()});
    EXPECT_TRUE(process->logs("following"));
    return process;
  }

  Server server{Words{"synchronous_commit=local"}};
  Postgres source{server};
  Postgres target;
};

TEST_F(ServerSafety, SynchronousStandbyRoleIsRefusedAtTheStartAndAfterAReload) {
  set_standby_names("ANY 1 (standby, rowtide_2)");
  const auto follower = start_sync();
  set_standby_names("*");
  EXPECT_TRUE(failed(follower->wait(), 1, {"synchronous_standby_names"}));
  set_standby_names(R"(FIRST 1 (standby, "RowTide"))");
  EXPECT_TRUE(failed(run({"sync", "--once", source.url(), target.url()}), 1, {"synchronous_standby_names"}));
  EXPECT_THAT(run({"doctor", source.url()}).out, HasSubstr("synchronous_standby_names"));
}

TEST_F(ServerSafety, LockedTargetDoesNotBlockAFastShutdownOfTheSource) {
  const auto follower = start_sync();
  Sql locker(target.url());
  locker("BEGIN; LOCK t");
  source("INSERT INTO t VALUES (1)");
  ASSERT_EQ(
      target.await(
          "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'", "1"),
      "1");
  const std::filesystem::path pid_file = server.get_directory() / "data/postmaster.pid";
  ASSERT_EQ(::kill(std::stoi(read_file(pid_file)), SIGINT), 0);
  ASSERT_TRUE(wait_until([&] { return !std::filesystem::exists(pid_file); }));
  server.start();
  locker("COMMIT");
  EXPECT_TRUE(converges(source, target, *follower));
}

TEST_F(ServerSafety, TwoPhaseSlotIsRefused) {
  source("SELECT pg_create_logical_replication_slot('mine', 'pgoutput', false, true)");
  EXPECT_TRUE(failed(run({"sync", "--once", "--slot", "mine", source.url(), target.url()}), 1, {"two_phase"}));
}

class Pooler : public ReplicaTest {
 protected:
  /// Starts PgBouncer on a Unix socket in front of `target`, and returns its address.
  std::string start_pooler(const std::string& pool_mode) {
    std::filesystem::permissions(directory.path(), std::filesystem::perms::all);
    write_file(
        directory / "pooler.ini",
        fmt::format("[databases]\n{} = host={} user=postgres\n[pgbouncer]\nunix_socket_dir = {}\nauth_type = "
                    "any\npool_mode = {}\n",
                    target.name(), Server::shared().get_directory().string(), directory.path().string(), pool_mode));
    Words arguments{"/usr/sbin/pgbouncer", "pooler.ini"};
    if (::geteuid() == 0) arguments.emplace_back("--user=postgres");
    pooler_.emplace(arguments, directory.path());
    EXPECT_TRUE(pooler_->logs("process up"));
    return fmt::format("postgresql://postgres@/{}?host={}&port=6432", target.name(), directory.path().string());
  }

  void SetUp() override { source("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)"); }

 private:
  std::optional<Process> pooler_;
};

TEST_F(Pooler, TransactionModeIsRefusedBeforeAnySettingChanges) {
  Sql application(start_pooler("transaction"));
  EXPECT_TRUE(failed(run({"sync", "--once", source.url(), application.url()}), 1, {"transaction mode"}));
  EXPECT_EQ(application("SELECT current_setting('session_replication_role'), current_setting('row_security')"),
            "origin|on");
}

TEST_F(Pooler, SessionModeWorks) {
  ASSERT_TRUE(succeeded(run({"sync", "--once", source.url(), start_pooler("session")})));
  EXPECT_EQ(difference(source, target), "");
}

}  // namespace
}  // namespace rowtide::test

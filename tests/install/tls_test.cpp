// A server that takes only TLS with SCRAM over TCP, as source and as target.
#include <fmt/core.h>
#include <unistd.h>

#include "support/replica.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;

class Tls : public ProgramTest {
 protected:
  void SetUp() override {
    Sql admin(server.url("postgres"));
    admin("CREATE ROLE copier SUPERUSER LOGIN PASSWORD 'open sesame'");
    admin("CREATE DATABASE shop");
    admin("CREATE DATABASE copy");
    server.crash();
    const fs::path data = server.get_directory() / "data";
    ASSERT_TRUE(succeeded(certify("server")));
    fs::copy(directory / "server.crt", data);
    fs::copy(directory / "server.key", data);
    ASSERT_TRUE(succeeded(Process({"chown", "--reference=.", "server.crt", "server.key"}, data).wait()));
    write_file(data / "pg_hba.conf", "local all all trust\nhostssl all copier 127.0.0.1/32 scram-sha-256\n");
    server.start({"ssl=on", "listen_addresses=127.0.0.1", fmt::format("port={}", port)});
    source("CREATE TABLE orders (id int PRIMARY KEY, item text); INSERT INTO orders VALUES (1, 'tea')");
  }

  [[nodiscard]] Outcome certify(const std::string& name) const {
    return Process({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=127.0.0.1", "-keyout", name + ".key", "-out", name + ".crt"},
                   directory.path())
        .wait();
  }

  [[nodiscard]] Process sync(const std::string& password, const std::string& trusted) const {
    write_file(directory / "pgpass", fmt::format("127.0.0.1:{}:*:copier:{}\n", port, password));
    fs::permissions(directory / "pgpass", fs::perms::owner_read | fs::perms::owner_write);
    const auto url = [&](std::string_view database) {
      return fmt::format("postgresql://copier@127.0.0.1:{}/{}?sslmode=verify-full&channel_binding=require", port,
                         database);
    };
    return {{"PGPASSFILE=pgpass", "PGSSLROOTCERT=" + trusted, get_build_directory() / "rowtide", "sync", url("shop"),
             url("copy")},
            directory.path()};
  }

  Server server{Words{}};
  int port = free_port();
  Sql source{fmt::format("{}&port={}", server.url("shop"), port)};
  Sql target{fmt::format("{}&port={}", server.url("copy"), port)};
};

TEST_F(Tls, APasswordFileServesTheCopyAndTheStream) {
  const Process follower = sync("open sesame", "server.crt");
  ASSERT_TRUE(converges(source, target, follower));
  source("INSERT INTO orders VALUES (2, 'rice')");
  ASSERT_TRUE(converges(source, target, follower));
  EXPECT_EQ(source("SELECT DISTINCT datname, backend_type, ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) "
                   "WHERE usename = 'copier' AND ssl ORDER BY 1, 2"),
            "copy|client backend|t\nshop|client backend|t\nshop|walsender|t");
}

TEST_F(Tls, AWrongPasswordIsRefusedAndNotLogged) {
  const Outcome outcome = sync("open barley", "server.crt").wait();
  EXPECT_TRUE(failed(outcome, 1, {"password authentication failed"}));
  EXPECT_THAT(outcome.log, Not(HasSubstr("barley")));
}

TEST_F(Tls, AnUntrustedCertificateIsRefused) {
  ASSERT_TRUE(succeeded(certify("other")));
  EXPECT_TRUE(failed(sync("open sesame", "other.crt").wait(), 1, {"certificate verify failed"}));
}

}  // namespace
}  // namespace rowtide::test

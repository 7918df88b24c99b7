// Real servers. They are reached through libpq alone, so that the tests' verdicts owe nothing to rowtide's code.
#pragma once

#include <libpq-fe.h>

#include <memory>
#include <optional>
#include <string>

#include "support/process.hpp"

namespace rowtide::test {

class Server {
 public:
  /// A server of the test's own, with settings such as `wal_sender_timeout=3s`.
  explicit Server(const Words& settings);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// The one that scripts/test has started, or else one for this process. Tests must leave it running.
  static Server& shared();

  void start(const Words& settings = {});
  void crash();
  [[nodiscard]] const std::filesystem::path& get_directory() const { return directory_; }
  [[nodiscard]] std::string url(const std::string& database, const std::string& user = "postgres") const;

 private:
  explicit Server(std::filesystem::path running) : directory_(std::move(running)) {}
  [[nodiscard]] Outcome control(const std::string& action, const Words& settings) const;

  std::optional<TemporaryDirectory> own_;
  std::filesystem::path directory_;
};

/// One session. It connects again after the server was restarted.
class Sql {
 public:
  explicit Sql(std::string url) : url_(std::move(url)) {}

  /// Runs statements and returns the last result as `psql -At` prints it. Throws on an error.
  std::string operator()(const std::string& sql);
  /// Waits for the query to give `expected`, and returns what it gave last, or the error.
  std::string await(const std::string& sql, const std::string& expected);
  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  std::string url_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, &PQfinish};
};

/// A new, empty database.
class Postgres : public Sql {
 public:
  explicit Postgres(Server& server = Server::shared());
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres();

  /// Unique on the server, so it also serves to name a role or a slot.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string url_as(const std::string& user) const { return server_.url(name_, user); }

 private:
  Postgres(Server& server, std::string name);

  Server& server_;
  std::string name_;
};

}  // namespace rowtide::test

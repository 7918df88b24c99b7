#include "support/postgres.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <random>
#include <stdexcept>

namespace rowtide::test {

Server::Server(const Words& settings) : directory_(own_.emplace() / "pg") {
  Words all{"fsync=off", "timezone=Asia/Kathmandu", "logical_decoding_work_mem=64kB"};
  all.insert(all.end(), settings.begin(), settings.end());
  start(all);
}

Server::~Server() {
  if (own_) static_cast<void>(control("stop", {}));
}

Server& Server::shared() {
  const char* running = ::secure_getenv("ROWTIDE_TEST_SERVER");
  static Server server = running != nullptr ? Server(std::filesystem::path(running)) : Server(Words{});
  return server;
}

void Server::start(const Words& settings) {
  if (const Outcome outcome = control("start", settings); outcome.status != 0) {
    throw std::runtime_error(outcome.log + read_file(directory_ / "log"));
  }
}

void Server::crash() {
  if (const Outcome outcome = control("stop", {}); outcome.status != 0) throw std::runtime_error(outcome.log);
}

std::string Server::url(const std::string& database, const std::string& user) const {
  return fmt::format("postgresql://{}@/{}?host={}", user, database, directory_.string());
}

Outcome Server::control(const std::string& action, const Words& settings) const {
  Words command{project_root() / "scripts/postgres", action, directory_};
  command.insert(command.end(), settings.begin(), settings.end());
  return Process(command, "/").wait();
}

std::string Sql::operator()(const std::string& sql) {
  // The second read finds the end of a connection whose last words the first has taken.
  if (PQconsumeInput(connection_.get()) == 0 || PQconsumeInput(connection_.get()) == 0) {
    connection_.reset(PQconnectdb(url_.c_str()));
    PQclear(PQexec(connection_.get(),
                   "SET client_min_messages = error; SET timezone = UTC; SET datestyle = ISO; "
                   "SET extra_float_digits = 1; SET client_encoding = UTF8"));
  }
  const std::unique_ptr<PGresult, decltype(&PQclear)> result(PQexec(connection_.get(), sql.c_str()), &PQclear);
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) throw std::runtime_error(PQerrorMessage(connection_.get()));
  std::string text;
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    if (row != 0) text += '\n';
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      if (column != 0) text += '|';
      text += PQgetvalue(result.get(), row, column);
    }
  }
  return text;
}

std::string Sql::await(const std::string& sql, const std::string& expected) {
  std::string found;
  static_cast<void>(wait_until([&] {
    try {
      found = (*this)(sql);
    } catch (const std::runtime_error& error) {
      found = error.what();
    }
    return found == expected;
  }));
  return found;
}

Postgres::Postgres(Server& server) : Postgres(server, fmt::format("test_{:x}", std::random_device{}())) {}

Postgres::Postgres(Server& server, std::string name) : Sql(server.url(name)), server_(server), name_(std::move(name)) {
  Sql(server.url("postgres"))("CREATE DATABASE " + name_);
}

Postgres::~Postgres() {
  // Replication slots go with their database. One that is still in use, or a stopped server, leaves it to the end.
  const std::unique_ptr<PGconn, decltype(&PQfinish)> admin(PQconnectdb(server_.url("postgres").c_str()), &PQfinish);
  PQclear(PQexec(admin.get(), fmt::format("DROP DATABASE {} (FORCE)", name_).c_str()));
}

}  // namespace rowtide::test

#include "pg/connection.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide::pg {
namespace {

// A role's or database's own defaults must not change the text of a value, hide a row, or cut a long load short. And
// if this machine vanishes, the server must soon release the pipeline's locks.
constexpr const char* session_settings = R"(
  SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3;
  SET bytea_output = 'hex'; SET lc_monetary = 'C'; SET array_nulls = on; SET xmloption = content;
  SET quote_all_identifiers = off; SET standard_conforming_strings = on; SET transform_null_equals = off;
  SET row_security = off; SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET jit = off;
  SET default_transaction_isolation = 'read committed';
  SELECT set_config(name, value, false)
  FROM (VALUES ('idle_session_timeout', '0'), ('transaction_timeout', '0'), ('client_connection_check_interval', '1s'),
               ('tcp_keepalives_idle', '15'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'))
       newer(name, value) WHERE current_setting(name, true) IS NOT NULL)";

constexpr const char* select_backend =
    "SELECT pid, extract(epoch FROM backend_start) FROM pg_stat_get_activity(pg_backend_pid())";
constexpr int pooler_probe_count = 4;
constexpr std::chrono::seconds pooler_probe_timeout{2};

constexpr std::chrono::seconds silence_before_probe{5};

bool in_classes(std::string_view sqlstate, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return sqlstate.starts_with(prefix); });
}

std::string first_line(std::string_view message) { return std::string(message.substr(0, message.find('\n'))); }

std::string field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text != nullptr ? text : "";
}

/// The input function of `regclass` and its relatives reports a missing object with the same SQLSTATE as a statement
/// that names a missing table. The function's errors come from COPY, which adds a context, or from a parameter.
bool is_unresolved_reference(const PGresult* result, std::string_view sqlstate, StatementKind statement) {
  constexpr std::array<std::string_view, 4> lookup_files{"regproc.c", "namespace.c", "parse_type.c", "acl.c"};
  return in_classes(sqlstate, {"42P01", "42883", "42704", "42725", "3F000"}) &&
         std::ranges::contains(lookup_files, field(result, PG_DIAG_SOURCE_FILE)) &&
         (statement == StatementKind::prepared || !field(result, PG_DIAG_CONTEXT).empty());
}

[[noreturn]] void throw_server_error(const PGresult* result, StatementKind statement) {
  constexpr std::string_view invalid_text_representation = "22P02";
  std::string sqlstate = field(result, PG_DIAG_SQLSTATE);
  if (is_unresolved_reference(result, sqlstate, statement)) sqlstate = invalid_text_representation;
  std::string message = field(result, PG_DIAG_MESSAGE_PRIMARY);
  if (const std::string detail = field(result, PG_DIAG_MESSAGE_DETAIL); !detail.empty()) message += ": " + detail;
  ErrorKind kind = ErrorKind::failed;
  if (in_classes(sqlstate, {"08", "40", "53", "55P03", "55006", "57", "58"})) kind = ErrorKind::transient;
  // After a fetch, an acknowledgement can release WAL that the walsender is still reading. The SQLSTATE of that error
  // comes from a stale errno.
  if (field(result, PG_DIAG_SOURCE_FUNCTION) == "CheckXLogRemoved") kind = ErrorKind::transient;
  if (in_classes(sqlstate, {"42P01", "42703", "3F000", "42710", "42804"})) kind = ErrorKind::stale;
  if (const std::string hint = field(result, PG_DIAG_MESSAGE_HINT); !hint.empty()) {
    message += " (" + hint + ")";
    // The same transaction would run out of locks again.
    if (hint.contains("max_locks_per_transaction")) kind = ErrorKind::failed;
  } else if (sqlstate == "54000" && field(result, PG_DIAG_SOURCE_FILE) == "hio.c") {
    message +=
        ". PostgreSQL keeps a row's numbers, times and short texts in one page. Leave some columns out with "
        "exclude_columns";
  } else if (sqlstate == "42501" && field(result, PG_DIAG_SOURCE_FILE) == "rls.c") {
    message += ". Have an administrator run ALTER ROLE with BYPASSRLS for the role";
  } else if (sqlstate == "42501") {
    message += ". Have an administrator GRANT that privilege to the role, or connect as the owner";
  } else if (sqlstate == "25006") {
    kind = ErrorKind::transient;
    message += ". Point rowtide at the primary server, with a role that may write";
  }
  throw ServerError(kind, message, sqlstate, field(result, PG_DIAG_CONTEXT));
}

}  // namespace

bool ServerError::refuses_row() const { return in_classes(sqlstate(), {"22", "23", "44", "54000", "54001", "P0"}); }

std::int64_t ResultRow::integer(int column) const { return parse_number<std::int64_t>(text(column)).value_or(0); }

std::vector<std::string> ResultRow::texts(int column) const {
  if (is_null(column)) return {};
  return nlohmann::json::parse(text(column));
}

Result::Result(PGresult* result) : result_(result, &PQclear) {
  for (int row = 0; row < PQntuples(result); ++row) rows_.emplace_back(result, row);
}

std::uint64_t Result::affected() const { return parse_number<std::uint64_t>(PQcmdTuples(result_.get())).value_or(0); }

// NOLINTBEGIN(misc-no-recursion): a probe starts no probe of its own.

Connection::Connection(Address address, Purpose purpose)
    : address_(std::move(address)), purpose_(purpose), connection_(nullptr, &PQfinish) {
  connect();
  backend_ = read_backend();
  if (purpose_ == Purpose::probe) return;
  // libpq gets the process id from a proxy, if there is one, and not from the server.
  if (backend_.pid != PQbackendPID(get()) && is_transaction_pooled()) {
    fail(ErrorKind::failed,
         "{}:{} is a connection pooler in transaction mode, where rowtide's session settings would reach other "
         "clients. Connect to PostgreSQL directly, or through a pool in session mode",
         PQhost(get()), PQport(get()));
  }
  execute(session_settings);
  // Such a server would check each value against any other client encoding, and end the stream at an invalid byte.
  if (setting("server_encoding") == "SQL_ASCII") execute("SET client_encoding = SQL_ASCII");
}

Connection::Backend Connection::read_backend() {
  const Result backend = execute(select_backend);
  return {backend.front().integer(0), backend.front().text(1)};
}

/// In session mode, two open clients never share a backend, and a client never changes its own.
bool Connection::is_transaction_pooled() {
  Connection other(*this, Unidentified{});
  for (int probe = 0; probe < pooler_probe_count; ++probe) {
    other.require(PQsendQuery(other.get(), select_backend));
    other.flush();
    // A session pool with no free backend makes the second client wait.
    if (!other.wait(POLLIN, pooler_probe_timeout)) return false;
    if (other.finish().front().integer(0) == backend_.pid || read_backend() != backend_) return true;
  }
  return false;
}

Connection::Connection(const Connection& original, Unidentified /*tag*/)
    : address_(original.address_), purpose_(Purpose::probe), connection_(nullptr, &PQfinish) {
  connect();
}

void Connection::connect() {
  // Later entries win: the user's address overrides the defaults, but not the encoding.
  std::vector<const char*> keywords{"fallback_application_name", "connect_timeout", "keepalives_idle",
                                    "keepalives_interval", "keepalives_count"};
  std::vector<const char*> values{"rowtide", "10", "15", "5", "3"};
  for (const auto& [keyword, value] : address_.options()) {
    if (keyword == "replication") continue;
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.insert(keywords.end(), {"client_encoding", "replication", nullptr});
  // libpq omits an empty value from the startup packet, where PgBouncer rejects even `replication=false`.
  values.insert(values.end(), {"UTF8", purpose_ == Purpose::replication ? "database" : "", nullptr});

  connection_.reset(PQconnectdbParams(keywords.data(), values.data(), 0));
  if (PQstatus(get()) != CONNECTION_OK) {
    const std::string reason = first_line(PQerrorMessage(get()));
    // libpq gives no code for a failed connection. A server that is up, and asked for no patience, refused the login.
    const bool refused = PQconnectionNeedsPassword(get()) != 0 ||
                         (reason.contains("FATAL") && !reason.contains("system is") &&
                          !reason.contains("not currently accepting") && !reason.contains("terminating") &&
                          !reason.contains("too many") && PQpingParams(keywords.data(), values.data(), 0) == PQPING_OK);
    fail(refused ? ErrorKind::failed : ErrorKind::transient, "cannot connect to PostgreSQL: {}. {}", reason,
         refused ? "Check the user, the password and the database name"
                 : "Check the host and port, and that the server is running");
  }
  PQsetNoticeProcessor(get(), [](void*, const char*) {}, nullptr);
  if (PQsetnonblocking(get(), 1) != 0) fail_lost();
}

Result Connection::execute(const std::string& sql) {
  require(PQsendQuery(get(), (std::exchange(deferred_, {}) + sql).c_str()));
  return finish();
}

void Connection::run_deferred() {
  if (!deferred_.empty()) execute("");
}

Result Connection::query(const std::string& sql, std::initializer_list<std::string> parameters) {
  run_deferred();
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  require(PQsendQueryParams(get(), sql.c_str(), static_cast<int>(values.size()), nullptr, values.data(), nullptr,
                            nullptr, 0));
  return finish();
}

void Connection::copy_in(const std::string& sql, std::initializer_list<std::string_view> parts) {
  // Small messages stay in the processor's cache on both sides.
  constexpr std::size_t message_size = 64 * kibibyte;
  execute(sql);
  for (const std::string_view part : parts) {
    for (std::size_t sent = 0; sent < part.size(); sent += message_size) {
      put_copy_data(part.substr(sent, message_size));
      flush();
    }
  }
  require(PQputCopyEnd(get(), nullptr));
  finish();
}

void Connection::read_binary_rows(const std::function<void(std::string_view row)>& visit) {
  constexpr std::string_view trailer = "\xff\xff";
  std::size_t header_bytes = 19;
  for (CopyRow row = poll_copy_row(); !row.is_end(); row = poll_copy_row()) {
    if (row.bytes().empty()) {
      await(POLLIN);
    } else if (const std::string_view fields = row.bytes().substr(std::exchange(header_bytes, 0)); fields != trailer) {
      visit(fields);
    }
  }
  finish();
}

std::string Connection::setting(const char* name) const {
  const char* value = PQparameterStatus(get(), name);
  return value != nullptr ? value : "";
}

void Connection::require(int status) const {
  if (status != 1) fail_lost();
}

void Connection::put_copy_data(std::string_view bytes) const {
  require(PQputCopyData(get(), bytes.data(), static_cast<int>(bytes.size())));
}

CopyRow Connection::poll_copy_row() const {
  char* data = nullptr;
  const int size = PQgetCopyData(get(), &data, 1);
  return {data, size};
}

void Connection::flush() {
  for (int unsent = 0; (unsent = PQflush(get())) != 0; await(POLLIN | POLLOUT)) require(unsent);
}

bool Connection::wait(short events, std::chrono::milliseconds limit) const {
  pollfd socket{.fd = PQsocket(get()), .events = events};
  if (socket.fd < 0) fail_lost();
  return ::poll(&socket, 1, static_cast<int>(limit.count())) != 0;
}

Result Connection::next_result() {
  flush();
  while (PQisBusy(get()) != 0) await(POLLIN);
  return Result(PQgetResult(get()));
}

Result Connection::finish() {
  Result last(nullptr);
  for (Result result = next_result(); result.get() != nullptr; result = next_result()) {
    last = std::move(result);
    const ExecStatusType status = PQresultStatus(last.get());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) break;
    // Nothing follows the error with which a server ends the session.
    if (status == PGRES_FATAL_ERROR && field(last.get(), PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") break;
  }
  check(last);
  return last;
}

void Connection::check(const Result& result, StatementKind statement) const {
  if (PQresultStatus(result.get()) != PGRES_FATAL_ERROR) return;
  if (field(result.get(), PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") fail_lost();
  throw_server_error(result.get(), statement);
}

void Connection::fail_lost() const {
  fail(ErrorKind::transient, "lost the connection to PostgreSQL: {}", first_line(PQerrorMessage(get())));
}

void Connection::await(short events) {
  // Two doubts in a row, since the reply may have been on its way at the first.
  for (int doubts = 0; !wait(events, silence_before_probe);) {
    doubts = purpose_ != Purpose::probe && is_at_work(doubts != 0) ? 0 : doubts + 1;
    if (doubts > 1) fail(ErrorKind::transient, "lost the connection to PostgreSQL: it has stopped answering");
  }
  read_input();
}

/// A session that is left behind would hold its locks against the next attempt.
bool Connection::is_at_work(bool end_it_if_not) {
  try {
    Connection probe(address_, Purpose::probe);
    // After a restart or a failover, another session may have the same process id.
    const std::string session =
        fmt::format("FROM pg_stat_activity WHERE pid = {} AND extract(epoch FROM backend_start)::text = {}",
                    backend_.pid, quote_literal(backend_.start_time));
    if (!probe.execute("SELECT " + session + " AND wait_event_type IS DISTINCT FROM 'Client'").empty()) return true;
    if (end_it_if_not) probe.execute("SELECT pg_terminate_backend(pid) " + session);
    return false;
  } catch (const Error& error) {
    // A server that turns the probe away is there.
    return std::string_view(error.what()).contains("FATAL");
  }
}

// NOLINTEND(misc-no-recursion)

std::string database_identity(Connection& connection) {
  return connection.execute("SELECT system_identifier || '/' || current_database() FROM pg_control_system()")
      .front()
      .text(0);
}

// Unlike IS NULL, num_nulls() does not look into a composite value.
std::string as_output_text(std::string_view expression) {
  return fmt::format("CASE pg_catalog.num_nulls({0}) WHEN 0 THEN pg_catalog.format('%s', {0}) END", expression);
}

std::string quote_literal(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted.append(letter == '\'' ? 2 : 1, letter);
  return quoted + '\'';
}

}  // namespace rowtide::pg

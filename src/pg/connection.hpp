// libpq behind owning types.
#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pg/address.hpp"
#include "rowtide/error.hpp"
#include "rowtide/lsn.hpp"

namespace rowtide::pg {

/// An error that the server sent.
class ServerError : public Error {
 public:
  ServerError(ErrorKind kind, const std::string& message, const std::string& sqlstate, const std::string& context)
      : Error(kind, message), sqlstate_(sqlstate), context_(context) {}

  [[nodiscard]] std::string_view sqlstate() const { return sqlstate_.what(); }
  [[nodiscard]] std::string_view context() const { return context_.what(); }
  /// The server objects to the content of a row, and would take other rows.
  [[nodiscard]] bool refuses_row() const;
  [[nodiscard]] bool is_duplicate() const { return sqlstate() == "23505" || sqlstate() == "23P01"; }

 private:
  // Unlike strings, these are copied without throwing.
  std::runtime_error sqlstate_;
  std::runtime_error context_;
};

/// One row of a Result, which it must not outlive. NULL reads as empty text, zero and false.
class ResultRow {
 public:
  ResultRow(const PGresult* result, int row) : result_(result), row_(row) {}

  [[nodiscard]] bool is_null(int column) const { return PQgetisnull(result_, row_, column) != 0; }
  [[nodiscard]] std::string text(int column) const { return PQgetvalue(result_, row_, column); }
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::uint64_t count(int column) const { return static_cast<std::uint64_t>(integer(column)); }
  [[nodiscard]] std::uint32_t oid(int column) const { return static_cast<std::uint32_t>(integer(column)); }
  [[nodiscard]] Lsn lsn(int column) const { return parse_lsn(text(column)).value_or(Lsn{}); }
  /// A JSON array of strings.
  [[nodiscard]] std::vector<std::string> texts(int column) const;
  [[nodiscard]] bool flag(int column) const { return text(column) == "t"; }

 private:
  const PGresult* result_;
  int row_;
};

class Result {
 public:
  explicit Result(PGresult* result);

  [[nodiscard]] auto begin() const { return rows_.begin(); }
  [[nodiscard]] auto end() const { return rows_.end(); }
  [[nodiscard]] bool empty() const { return rows_.empty(); }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] const ResultRow& front() const { return rows_.at(0); }
  [[nodiscard]] std::uint64_t affected() const;
  [[nodiscard]] const PGresult* get() const { return result_.get(); }

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
  std::vector<ResultRow> rows_;
};

/// One message of a COPY from the server. It has no bytes if none has come yet, or at the end.
class CopyRow {
 public:
  CopyRow() = default;
  CopyRow(char* data, int size) : data_(data, &PQfreemem), size_(size) {}

  [[nodiscard]] std::string_view bytes() const {
    return {data_.get(), size_ > 0 ? static_cast<std::size_t>(size_) : 0};
  }
  [[nodiscard]] bool is_end() const { return size_ < 0; }

 private:
  std::unique_ptr<char, decltype(&PQfreemem)> data_{nullptr, &PQfreemem};
  int size_ = 0;
};

enum class Purpose : std::uint8_t {
  queries,
  replication,
  /// To ask after another connection, which is quick or fails.
  probe,
};

enum class StatementKind : std::uint8_t { text, prepared };

/// A session with UTF-8, UTC and exact floats, whatever the server's defaults. For one thread at a time.
///
/// A statement may take any time. But while it is silent, a second connection asks whether the server is really at
/// work on it; if not, the link counts as lost.
class Connection {
 public:
  explicit Connection(Address address, Purpose purpose = Purpose::queries);

  /// Runs one or more statements and returns the last result.
  Result execute(const std::string& sql);
  /// Leaves a statement to go out in front of the next, which then fails in its place. It must be part of a
  /// transaction, or begin one, and must not be one whose refusal an attempt() would take for its own.
  void defer(std::string_view sql) { deferred_.append(sql).append(";\n"); }
  [[nodiscard]] bool in_transaction() const { return !deferred_.empty() || PQtransactionStatus(get()) != PQTRANS_IDLE; }
  /// Runs one statement with `$1`, `$2`, ... as text.
  Result query(const std::string& sql, std::initializer_list<std::string> parameters);
  /// Runs statements that end in COPY FROM STDIN, and sends it `parts`.
  void copy_in(const std::string& sql, std::initializer_list<std::string_view> parts);

  /// After a statement that ends in a binary COPY TO STDOUT: gives each row, from its count of fields on.
  void read_binary_rows(const std::function<void(std::string_view row)>& visit);

  /// Runs `work` in a savepoint. If the server refuses a row, undoes the work and returns the refusal.
  template <typename Work>
  std::optional<ServerError> attempt(const Work& work) {
    defer("SAVEPOINT attempt");
    try {
      work();
    } catch (const ServerError& error) {
      if (!error.refuses_row()) throw;
      execute("ROLLBACK TO attempt; RELEASE attempt");
      return error;
    }
    defer("RELEASE attempt");
    return std::nullopt;
  }

  [[nodiscard]] std::string setting(const char* name) const;
  [[nodiscard]] PGconn* get() const { return connection_.get(); }

  // The steps that the calls above are made of, for streams and pipelines.

  void run_deferred();
  /// Throws unless a call to libpq returned 1.
  void require(int status) const;
  void put_copy_data(std::string_view bytes) const;
  [[nodiscard]] CopyRow poll_copy_row() const;
  void flush();
  void read_input() const { require(PQconsumeInput(get())); }
  /// Whether one of poll(2)'s `events` came within `limit`.
  bool wait(short events, std::chrono::milliseconds limit) const;  // NOLINT(modernize-use-nodiscard)
  /// The next result, unchecked. It is null between statements.
  Result next_result();
  /// Waits for the statements that were sent, and returns the last result.
  Result finish();
  /// Throws if the result is an error.
  void check(const Result& result, StatementKind statement = StatementKind::text) const;

 private:
  /// The server's process, which a pooler may hide from libpq.
  struct Backend {
    std::int64_t pid = 0;
    std::string start_time;

    friend bool operator==(const Backend&, const Backend&) = default;
  };
  struct Unidentified {};

  /// A second client at the address of `original`, which has sent no query yet.
  Connection(const Connection& original, Unidentified tag);
  void connect();
  Backend read_backend();
  bool is_transaction_pooled();
  [[noreturn]] void fail_lost() const;
  void await(short events);
  bool is_at_work(bool end_it_if_not);

  Address address_;
  Purpose purpose_;
  Backend backend_;
  std::string deferred_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

/// What the database is, however its address is spelled.
std::string database_identity(Connection& connection);

/// SQL for a value as the text that its type's output function gives, which a cast need not.
std::string as_output_text(std::string_view expression);

/// `text` as an SQL string constant.
std::string quote_literal(std::string_view text);

}  // namespace rowtide::pg

#include "sinks/postgres/load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/stage_sql.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::size_t wide_row_bytes = 1 * kibibyte;
constexpr std::size_t queued_pieces = 2;
/// A crash of the server may lose the last pieces, but only together with their positions.
/// The timeout ends a wait for a lock that the other stream, itself waiting for its turn, stands in the way of.
constexpr std::string_view begin_piece = "BEGIN; SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = '3s'";

struct Piece {
  EncodedRows rows;
  Position position;
};

/// Pieces are copied on threads of their own, perhaps side by side, and committed in order.
class Load final : public TableLoad {
 public:
  Load(Session& session, Table table, bool keys_may_repeat)
      : session_(session),
        keys_may_repeat_(keys_may_repeat),
        table_(std::move(table)),
        encoder_(table_, session.escaped_columns) {
    copy_ = fmt::format("{}; COPY {} {}", begin_piece, table_.sql, encoder_.column_list());
    streams_.emplace_back([this] { stream(session_.connection); });
  }
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;

  ~Load() override {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  void write(const RowBatch& inserts, const Position& position) override {
    Piece piece{encoder_.encode_inserts(inserts, 0, inserts.size()), position};
    if (!piece.rows.refusals.empty()) session_.tables_in_quarantine.insert(table_.name);
    if (written_ == 1 && second_stream_pays(piece.rows)) add_stream();

    wait_until([this] { return queue_.size() < queued_pieces; });
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(piece));
    ++written_;
    changed_.notify_all();
  }

  void suspend() override {
    wait_until([this] { return committed_ == written_; });
  }

  void finish(const Position& position) override {
    suspend();
    pg::Connection& connection = session_.connection;
    connection.defer("BEGIN; SET LOCAL synchronous_commit = off");
    const auto adds_key = [&] { return !connection.attempt([&] { session_.add_key(table_); }); };
    // Building the key is the quickest way to find that no row came twice.
    if (keys_may_repeat_ && (!adds_key() || !table_.key_is_enforced()))
      connection.execute(StageSql(table_, encoder_.fields(), {}).delete_unkeyed());
    if (!adds_key()) session_.doubt(table_.name, "its key cannot be built");
    if (written_ != 0) session_.analyze(table_);
    session_.save_claim(table_, table_.updated_claim(Phase::current));
    session_.registry.commit(connection, position, Durability::later);
  }

 private:
  /// Two streams mix the rows' order, which slows the building of the key. That is made up for where the server has
  /// much to do for each row, or cores to spare.
  [[nodiscard]] bool second_stream_pays(const EncodedRows& piece) const {
    const auto is_parsed = [](const RowEncoder::Field& field) { return field.family == Type::json; };
    return piece.data.size() > piece.rows * wide_row_bytes || table_.existing().has_index ||
           std::ranges::any_of(encoder_.fields(), is_parsed) || std::thread::hardware_concurrency() > 2;
  }

  void add_stream() {
    try {
      second_connection_.emplace(session_.connect_again());
      streams_.emplace_back([this, connection = &*second_connection_] { stream(*connection); });
    } catch (const Error& error) {
      log::debug("loading on one connection only: {}", error.what());
    }
  }

  /// Throws instead if a stream has failed.
  void wait_until(const auto& condition) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || condition(); });
    if (!failure_) return;
    lock.unlock();
    streams_.clear();
    try {
      std::rethrow_exception(failure_);
    } catch (const pg::ServerError& error) {
      // Two streams that write the same unique value wait for each other.
      if (error.refuses_row() || (error.sqlstate() == "55P03" && second_connection_ && table_.existing().has_index))
        session_.doubt(table_.name, "the target refuses some of its rows");
      throw;
    }
  }

  void stream(pg::Connection& connection) noexcept {
    std::unique_lock lock(mutex_);
    const auto wait_until = [&](const auto& condition) {
      changed_.wait(lock, [&] { return closed_ || condition(); });
      return !closed_;
    };
    try {
      while (wait_until([this] { return !queue_.empty(); })) {
        const Piece piece = std::move(queue_.front());
        queue_.pop_front();
        const std::uint64_t turn = taken_++;
        changed_.notify_all();
        lock.unlock();
        piece.rows.data.send(connection, copy_);
        session_.quarantine.file(connection, table_.name, piece.rows.refusals);

        lock.lock();
        if (!wait_until([&] { return committed_ == turn; })) return;
        lock.unlock();
        session_.registry.commit(connection, piece.position, Durability::later);

        lock.lock();
        session_.metrics.count(table_.name, piece.rows.counts());
        ++committed_;
        changed_.notify_all();
      }
    } catch (...) {
      if (!lock.owns_lock()) lock.lock();
      if (!failure_) failure_ = std::current_exception();
      closed_ = true;
      changed_.notify_all();
    }
  }

  Session& session_;
  bool keys_may_repeat_;
  Table table_;
  RowEncoder encoder_;
  std::string copy_;
  std::optional<pg::Connection> second_connection_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Piece> queue_;
  std::uint64_t written_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t committed_ = 0;
  bool closed_ = false;
  std::exception_ptr failure_;
  // Last, so that they are joined while the rest still exists.
  std::vector<std::jthread> streams_;
};

/// Empties the table of an earlier attempt's rows, and takes off a key that is quicker to build afterwards.
void clear(Session& session, Table& table) {
  pg::Connection& connection = session.connection;
  if (session.has_rows(table, table.own_rows)) {
    connection.execute(table.is_shared() || table.existing().has_foreign_keys
                           ? fmt::format("DELETE FROM {} t WHERE {}", table.only(), table.own_rows)
                           : "TRUNCATE " + table.only());
  }
  const auto in_use = [](const TargetColumn& column) { return column.in_primary_key && column.has_dependents; };
  if (table.created && !table.is_shared() && !table.existing().primary_key_name.empty() &&
      std::ranges::none_of(table.existing().columns, in_use)) {
    connection.execute(drop_key_statement(table));
  }
  session.refresh(table);
}

}  // namespace

bool can_load(Session& session, Table& table) {
  if (!table.target) return true;
  if (table.target->linked || !table.rivals.empty() || (table.claim && table.claim->phase == Phase::doubted))
    return false;
  // A load would fail at the same rows again.
  if (session.tables_in_quarantine.contains(table.name)) return false;
  if (table.claim && table.claim->phase == Phase::loading && !table.is_archive()) return true;
  const bool has_instance_column = table.target->find(session.plan.instance_column) != nullptr;
  return !session.has_rows(table, has_instance_column ? table.own_rows : "true");
}

void discard_unindexable_load(Session& session, Table& table) {
  if (!table.claim || table.claim->phase != Phase::doubted || !table.created || table.is_shared()) return;
  const auto error = session.connection.attempt([&] { session.add_key(table); });
  if (!error || error->sqlstate() != "54000") return;
  // An index build also reads the rows that its own transaction has deleted.
  session.connection.execute("TRUNCATE " + table.only());
  session.refresh(table);
}

std::unique_ptr<TableLoad> start_load(Session& session, const TableHeader& header, const Position& position) {
  Table table = session.recall(header.relation);
  session.connection.defer("BEGIN; SET LOCAL synchronous_commit = off");
  if (header.coverage == Coverage::image) {
    if (!table.target) lock_for_ddl(session.connection);
    session.refresh(table);
    if (!can_load(session, table)) fail(ErrorKind::stale, "{} has just been written to in the target", table.name);
    const bool existed = table.target.has_value();
    if (existed && table.is_ours()) clear(session, table);
    session.shape(table, header.coverage);
    if (existed && !table.is_ours()) clear(session, table);
    // Other instances write at the same time, and need the key to find their rows.
    if (table.is_shared()) session.add_key(table);
  } else {
    session.shape(table, header.coverage);
  }
  session.save_claim(table, table.updated_claim(Phase::loading, header));
  session.registry.commit(session.connection, position, Durability::later);
  return std::make_unique<Load>(session, std::move(table), header.keys_may_repeat);
}

}  // namespace rowtide::postgres

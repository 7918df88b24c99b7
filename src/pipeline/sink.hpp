// The receiving end of a pipeline.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "rowtide/error.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

/// How far a source has been delivered. Only the source understands the text; empty means "not at all".
struct Position {
  std::string text;
  /// More of it, which is large and rarely changes. A sink that is given none keeps the one that it has.
  std::optional<std::string> memo;

  void advance_to(const Position& later) {
    text = later.text;
    if (later.memo) memo = later.memo;
  }
};

/// What a source must know of its sink.
struct SinkTraits {
  /// It keeps a copy of each table, or feeds one that does. So it wants each table in its present shape, where a
  /// consumer of events wants each row in the shape that it had.
  bool keeps_tables = false;
  /// It can hold an image against what it has, and so write only what differs.
  bool compares = false;
  /// Whatever it has not committed is taken back after a crash, and abort() works.
  bool rewinds = false;
  /// It emits events, logical messages included. A consumer cannot apply a schema change to the rows that it has.
  bool emits_events = false;
  /// It renames its copy of a table when a header has a known relation id and a new name.
  bool renames_tables = false;
};

/// A target has locks enough to make only so many tables in one transaction.
constexpr std::size_t most_new_tables = 500;

/// A transaction of a source that has a log.
struct Transaction {
  /// Zero for rows outside any: a first copy, or a message that is not transactional.
  Xid id{};
  Lsn commit_lsn{};
  Instant committed_at;
};

enum class Durability : std::uint8_t {
  /// It survives any crash once commit() returns, and so do all earlier commits.
  now,
  /// A crash may take it back, together with its position.
  later,
};

/// What a sink lacks of one table.
enum class Need : std::uint8_t { changes, rest_of_load, everything };

enum class Coverage : std::uint8_t {
  /// What happened since the sink's position, one change at most for each key.
  changes,
  /// Every row, as an insert. A key that does not come is gone.
  image,
  /// Every change, in the order in which the source made them.
  log,
};

/// A schema and a table.
using TableName = std::tuple<std::string, std::string>;

/// Announces one table's rows.
struct TableHeader {
  RelationPtr relation;
  Coverage coverage = Coverage::changes;
  /// Rises whenever the source is replaced or restored.
  std::int64_t generation = 0;
  /// The highest key that the source ever gave out, where it keeps count.
  std::optional<std::int64_t> sequence;
  /// For an archive whose source keeps no count: its highest key now. Those above are free to be given out again.
  std::optional<std::int64_t> highest_key;
  /// The rows were not all seen at one moment. A key may come twice (the last wins), or be inserted though known.
  bool keys_may_repeat = false;
  /// An image or a load that takes the place of rows that the sink may have been given before.
  bool replaces = false;
  /// For an image of a renamed table: the names under which the sink has rows that no longer exist.
  std::vector<TableName> former_names;
};

/// The first copy of one table. Each piece lands with its position, in order, but perhaps only by the next begin().
class TableLoad {
 public:
  TableLoad() = default;
  TableLoad(const TableLoad&) = delete;
  TableLoad& operator=(const TableLoad&) = delete;
  virtual ~TableLoad() = default;

  virtual void write(const RowBatch& inserts, const Position& position) = 0;
  /// Waits for every piece to land, and leaves the load to be resumed.
  virtual void suspend() = 0;
  virtual void finish(const Position& position) = 0;
};

/// Another session holds the pipeline's lock in the target. After a reconnect, that may be this process's own.
class PipelineLocked : public Error {
 public:
  PipelineLocked()
      : Error(ErrorKind::transient,
              "another rowtide is already running this pipeline against the target. Stop that one first") {}
};

/// After any exception a sink is destroyed, which undoes whatever it has not committed.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// What the target is, however its address is spelled.
  [[nodiscard]] virtual std::string identity() const = 0;
  [[nodiscard]] virtual SinkTraits traits() const = 0;
  /// Shuts out other runs of this pipeline, and returns the position that it last stored.
  virtual Position open(const std::string& source_identity, const std::filesystem::path& state_folder) = 0;

  /// Answers from memory, so a source may ask while it holds a lock.
  [[nodiscard]] virtual Need need(const RelationPtr& relation) = 0;
  /// Whether the table can be filled piece by piece. If not, it takes an image.
  [[nodiscard]] virtual bool can_load(const RelationPtr& relation) = 0;
  /// Starts a load afresh, or with Coverage::changes resumes it.
  virtual std::unique_ptr<TableLoad> load(const TableHeader& header, const Position& position) = 0;

  /// Between begin() and commit(), a table is defined before its rows are written. All of it becomes visible at
  /// once, with the position. A header with Coverage::log stays in force for later commits; any other, until
  /// the next table is defined.
  virtual void begin() = 0;
  virtual void define(const TableHeader& header) = 0;
  /// Says which transaction the rows from here on belong to. Only a source with a log calls it.
  virtual void enter(const Transaction& transaction) = 0;
  virtual void write(const RowBatch& batch) = 0;
  virtual void commit(const Position& position, Durability durability) = 0;
  /// Takes back everything since begin(). Only for a sink that rewinds and keeps tables.
  virtual void abort() = 0;

  /// The source has made its first delivery, and so has spoken of every table that it has.
  virtual void caught_up() {}
  /// Called between transactions. Throws if the target is no longer as the sink left it.
  /// `lag` is for those who watch the target; see Standing.
  virtual void check(std::chrono::milliseconds lag) = 0;
  /// The statements that give the target these tables; they are run unless `dry_run`. Takes the place of open().
  virtual std::vector<std::string> migrate(const std::string& source_identity,
                                           const std::vector<RelationPtr>& relations, bool dry_run) = 0;
  /// How many rows of this pipeline are in quarantine.
  [[nodiscard]] virtual std::uint64_t quarantined() = 0;
};

}  // namespace rowtide

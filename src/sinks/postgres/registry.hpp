// rowtide's own tables in the target: each pipeline's position, and which tables it writes.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "pg/statements.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::postgres {

enum class Phase : std::uint8_t {
  /// `migrate` made the table, and no row has been written.
  declared,
  loading,
  current,
  /// Its rows are not what the source's ledger says, so it takes an image.
  doubted,
};

/// One pipeline's hold on one table.
struct Claim {
  std::string table;
  std::string pipeline;
  std::string source;
  std::string instance;
  std::int64_t oid = 0;
  std::int64_t filenode = 0;
  /// rowtide made the table, and so may alter it.
  bool created = false;
  Phase phase = Phase::declared;
  std::int64_t generation = 0;
  /// The last header's `sequence`, or else its `highest_key`.
  std::int64_t sequence = 0;
  /// After an accepted reset, archived keys up to here may be overwritten.
  std::optional<std::int64_t> released_up_to;
  std::int64_t rules = 0;
  /// The columns last delivered, each with the type that was asked for; empty if that was undecided.
  std::map<std::string, std::string> columns;
  std::vector<std::string> key;
  /// From a PostgreSQL source: the ids of the table and its columns, which tell a renamed column from a new one.
  std::uint32_t source_table = 0;
  std::map<std::string, int> numbers;
  /// The numbers of those that are NOT NULL there.
  std::vector<int> required;

  friend bool operator==(const Claim&, const Claim&) = default;
};

/// By the object id of the target's table.
using Claims = std::multimap<std::int64_t, Claim>;

/// How often `quarantine retry` has turned to a running pipeline, and how many of those requests it has met.
struct RetryCounts {
  std::int64_t asked = 0;
  std::int64_t done = 0;
};

class Registry {
 public:
  Registry(pg::Connection& connection, const Plan& plan) : connection_(connection), plan_(plan) {}

  /// Whether rowtide's tables exist. Throws if a newer rowtide made them.
  bool exists();
  /// Creates what is missing, takes the pipeline's lock, and returns its position.
  Position open(const std::string& source_identity);
  /// Names the pipeline without touching the target.
  void identify(const std::string& source_identity);
  /// Once that is recorded, open() refuses the pipeline.
  bool is_cut_over();
  void record_cutover();
  /// Makes the next open() wait for this further connection to end, so that it cannot commit behind a new run's back.
  void enlist(pg::Connection& connection) const;

  /// Whether another process is running the pipeline.
  [[nodiscard]] bool is_running() const;
  [[nodiscard]] const std::string& pipeline() const { return pipeline_; }
  /// Every pipeline's claims, or those on some tables. Of other instances' claims, one for each table stands for all.
  Claims claims(std::span<const std::int64_t> only = {});
  /// Part of the open transaction. With `same_file`, the file node stays as it is stored, since another instance may
  /// have noted a rewrite.
  void save(const Claim& claim, bool same_file);
  /// The table, which had that file, was rewritten with every row as it was.
  void note_rewrite(std::int64_t oid, std::int64_t earlier_filenode);
  /// Empty if the pipeline has never run.
  Position read_position();
  /// Throws unless the stored position is the one that this run last read or wrote.
  void check_position();
  /// Stores when each table was last written, in a transaction of its own that is not waited for.
  void note_changes(const std::map<std::string, std::chrono::steady_clock::time_point>& changes);
  RetryCounts retries();
  /// Returns the request's number.
  std::int64_t ask_for_retry();
  void answer_retries(std::int64_t up_to);
  /// Part of the open transaction. Moves the claim of a table that was renamed to the label `to`.
  void rename_claim(const std::string& from, const std::string& to);
  /// Ends another pipeline's claim. Throws if that pipeline is running.
  void revoke(const Claim& claim);
  /// Stores the position and commits. Throws as check_position() does, and then commits nothing.
  void commit(pg::Connection& connection, const Position& position, Durability durability);
  /// The same, asynchronously and without a memo, for `run`, which makes the call last in an implicit transaction.
  void commit_prepared(pg::Statements& statements, const Position& position,
                       const std::function<void(pg::Statements::Call)>& run);

 private:
  void create();
  void commit_position(const Position& position, const std::function<void()>& run);
  [[nodiscard]] std::string build_position_update(std::string_view assignments, std::string_view expected_position,
                                                  Durability durability) const;

  pg::Connection& connection_;
  const Plan& plan_;
  std::string pipeline_;
  std::string stored_position_;
};

/// Keeps other pipelines from creating or altering tables until the transaction ends.
void lock_for_ddl(pg::Connection& connection);

}  // namespace rowtide::postgres

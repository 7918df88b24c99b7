#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pg/connection.hpp"
#include "pg/statements.hpp"
#include "sinks/postgres/ddl.hpp"
#include "sinks/postgres/quarantine.hpp"
#include "sinks/postgres/registry.hpp"
#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

/// The connection to the target, and what is known of the target through it.
class Session {
 public:
  Session(const Plan& run_plan, Metrics& run_metrics);

  const Plan& plan;
  Metrics& metrics;
  pg::Connection connection;
  pg::Statements statements{connection};
  Registry registry;
  Quarantine quarantine;
  /// Tables that may have rows in quarantine.
  std::set<std::string> tables_in_quarantine;
  /// Columns whose escaped bytes have been logged.
  std::set<std::string> escaped_columns;

  /// Opens a transaction, unless one is open.
  void begin();
  [[nodiscard]] bool in_transaction() const { return connection.in_transaction(); }
  /// Whether the role may set `session_replication_role`, and so suppress triggers.
  [[nodiscard]] bool is_replica_role() const { return is_replica_role_; }
  std::string new_stage_name() { return "rowtide_stage_" + std::to_string(++stages_made_); }
  /// A further connection for the same pipeline.
  [[nodiscard]] pg::Connection connect_again() const;
  [[nodiscard]] DdlContext ddl_context(const Table& table, Coverage coverage);
  [[nodiscard]] std::optional<std::string> create_schema_statement(const std::string& schema);

  /// Reads the whole schema, and every claim on it.
  void read_catalog();
  /// Throws if a table that this pipeline writes is not as it was last read.
  void verify_catalog();
  /// The table as it was last read.
  [[nodiscard]] Table recall(const RelationPtr& relation) const;
  /// If the source has renamed the table and the target has not yet: the table under its former name.
  [[nodiscard]] std::optional<Table> recall_renamed(const RelationPtr& relation) const;
  /// Part of the open transaction. If `to` exists, it is renamed first.
  void rename_table(const Table& from, const Table& to);
  [[nodiscard]] std::vector<std::string> get_tables_needing_resync() const;
  void refresh(std::span<Table> tables);
  void refresh(Table& table) { refresh({&table, 1}); }
  /// Throws if another of the source's tables goes to the same place.
  void note_origin(const Table& table);
  [[nodiscard]] bool has_claim(const std::string& table) const;

  /// Makes the table fit its relation, but for the primary key. Part of the open transaction.
  void shape(Table& table, Coverage coverage);
  /// Builds the primary key of a table that rowtide made, if it has none.
  void add_key(Table& table);
  /// Gives the planner rough statistics of a table that has just been filled. Part of the open transaction.
  void analyze(const Table& table);
  void save_claim(Table& table, const Claim& claim);
  [[nodiscard]] bool has_rows(const Table& table, const std::string& condition);
  /// Records that the table needs an image.
  void mark_doubted(const std::string& table);
  /// Undoes the open transaction, records that the table needs an image, and throws a stale error.
  [[noreturn]] void doubt(const std::string& table, const std::string& reason);

 private:
  void alter(Table& table, Coverage coverage);
  void provide_types(const Table& table);

  bool lz4_;
  bool is_replica_role_;
  std::uint64_t stages_made_ = 0;
  std::vector<UserType> provided_types_;
  /// By label, the source's table that goes there.
  std::map<std::string, std::string> origins_;
  TargetTables tables_;
  Claims claims_;
};

}  // namespace rowtide::postgres

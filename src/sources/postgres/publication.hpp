#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "sources/postgres/source_table.hpp"

namespace rowtide::pgsource {

/// Keeps rowtide's own publication to the selected tables whose updates it cannot break. The user's is only read.
class Publication {
 public:
  /// `own_name` is for when the plan names none.
  Publication(pg::Connection& connection, const Plan& plan, const std::string& own_name);
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  /// Drops that of a run which is to leave nothing behind.
  ~Publication();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool exists();
  /// For a pipeline's first run: publishes every selected table, or throws having published none.
  void create();
  /// Publishes new tables and unpublishes those that have lost their identity. Returns the tables as they then are.
  SourceTables reconcile();
  /// Whether reconcile() has left something to be tried again.
  [[nodiscard]] bool is_unsettled() const { return unsettled_; }
  /// From the last reconcile(): a message for each selected table whose changes are not all streamed.
  [[nodiscard]] const std::vector<std::string>& get_errors() const { return errors_; }

 private:
  [[nodiscard]] bool is_own() const { return plan_.publication.empty(); }
  SourceTables read();
  SourceTables alter_members();
  void report_unpublished_leaves(const SourceTable& table);
  void report(const std::string& message);

  pg::Connection& connection_;
  const Plan& plan_;
  std::string name_;
  bool unsettled_ = false;
  std::vector<std::string> errors_;
  std::set<std::string> reported_;
};

/// What gives the table an identity, as a sentence.
std::string identity_cure(const Leaf& leaf);

}  // namespace rowtide::pgsource

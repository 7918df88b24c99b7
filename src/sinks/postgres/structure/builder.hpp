// Gives the target's tables whatever they lack of a Structure.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/structure.hpp"
#include "sinks/postgres/cutover.hpp"
#include "sinks/postgres/session.hpp"

namespace rowtide::postgres {

/// Runs statements in the session's open transaction, and keeps the account of them.
class Builder {
 public:
  Builder(Session& target, bool dry_run) : session(target), dry_run_(dry_run) {}

  Session& session;
  BuildReport report;

  /// The table, if this pipeline has it in the target.
  [[nodiscard]] std::optional<Table> find(const Relation& relation) const;
  /// Runs `work`. If the server refuses it for the data or its definition, undoes it and lists `what` as left out.
  bool attempt(const std::string& what, const std::function<void()>& work);
  /// The same for a statement, which a dry run only records.
  bool run(const std::string& what, const std::string& statement);
  void leave_out(const std::string& what, std::string_view reason);

  /// `wanted`, or the first name after it that nothing in the schema has. It is taken from then on.
  std::string claim_name(const std::string& schema, const std::string& wanted);

 private:
  bool dry_run_;
  std::set<std::string> claimed_names_;
};

/// The target's column for one of the source's, unless that is not copied.
const TargetColumn* copied_column(const Table& table, const std::string& name);
/// The SQL for a term as a value of that column, unless it has none.
std::optional<std::string> spell(const Term& term, const Table& table, const TargetColumn& column);

enum class Indexes : std::uint8_t { plain, all };

/// With Indexes::all, also the constraints other than foreign keys.
void build_indexes(Builder& builder, const Table& table, const TableStructure& wanted, Indexes which);
void build_not_null(Builder& builder, const Table& table, const TableStructure& wanted);
/// Defaults go with sequences, on which they may draw.
void build_sequences_and_defaults(Builder& builder, const Structure& structure);
void build_foreign_keys(Builder& builder, const Table& table, const TableStructure& wanted);

}  // namespace rowtide::postgres

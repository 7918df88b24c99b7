#include "sinks/postgres/cutover.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "change/text.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/structure/builder.hpp"

namespace rowtide::postgres {
namespace {

using Copies = std::vector<std::pair<Table, const TableStructure*>>;

/// Opens the transaction, and returns the tables that there are to build on.
Copies begin(Builder& builder, const std::string& source_identity, const Structure& structure, bool dry_run) {
  Session& session = builder.session;
  if (dry_run) {
    session.registry.identify(source_identity);
  } else {
    session.registry.open(source_identity);
  }
  session.read_catalog();
  // With this path, the server words a definition as a PostgreSQL source does.
  session.connection.execute(fmt::format("BEGIN{}; SET LOCAL search_path = pg_catalog", dry_run ? " READ ONLY" : ""));
  builder.report.left_out = structure.indexes_left_out;
  Copies copies;
  for (const TableStructure& wanted : structure.tables) {
    if (auto table = builder.find(wanted.relation)) {
      copies.emplace_back(std::move(*table), &wanted);
    } else {
      builder.leave_out(label(session.plan, wanted.relation),
                        "it has not been copied yet, so nothing is planned for it");
    }
  }
  return copies;
}

/// The application does not write the column that identified each row's partition.
void drop_system_columns(Builder& builder, const Table& table) {
  for (const auto& [name, number] : table.claim.value().numbers) {
    if (number < 0)
      builder.run(table.name + ": dropping " + name,
                  fmt::format("ALTER TABLE {} DROP COLUMN {}", table.sql, quote_name(name)));
  }
}

}  // namespace

BuildReport build_plain_indexes(const Plan& plan, const std::string& source_identity, const Structure& structure,
                                bool dry_run) {
  Metrics unused;
  Session session(plan, unused);
  Builder builder(session, dry_run);
  for (const auto& [table, wanted] : begin(builder, source_identity, structure, dry_run))
    build_indexes(builder, table, *wanted, Indexes::plain);
  session.connection.execute("COMMIT");
  return builder.report;
}

BuildReport cut_over(const Plan& plan, const std::string& source_identity, const Structure& structure, bool dry_run,
                     const std::function<void(const BuildReport&)>& last_check) {
  Metrics unused;
  Session session(plan, unused);
  Builder builder(session, dry_run);
  const Copies copies = begin(builder, source_identity, structure, dry_run);
  for (const auto& [table, wanted] : copies) {
    build_not_null(builder, table, *wanted);
    build_indexes(builder, table, *wanted, Indexes::all);
  }
  build_sequences_and_defaults(builder, structure);
  for (const auto& [table, wanted] : copies) {
    build_foreign_keys(builder, table, *wanted);
    drop_system_columns(builder, table);
    if (table.is_archive()) builder.leave_out(table.name, "its deletes; the application will see the archived rows");
    if (!wanted->relation.partitions.empty() && !table.existing().is_partitioned)
      builder.leave_out(table.name, "its partitioning");
  }
  std::ranges::copy(structure.left_out, std::back_inserter(builder.report.left_out));
  if (dry_run) return builder.report;
  // The application comes at once, and autovacuum may not have been there yet.
  session.connection.defer("RESET default_statistics_target");
  for (const auto& [table, wanted] : copies) session.connection.defer("ANALYZE " + table.sql);
  session.registry.record_cutover();
  last_check(builder.report);
  session.connection.execute("COMMIT");
  return builder.report;
}

bool is_cut_over(const Plan& plan, const std::string& source_identity) {
  pg::Connection connection{pg::Address(plan.target)};
  Registry registry(connection, plan);
  registry.identify(source_identity);
  return registry.exists() && registry.is_cut_over();
}

}  // namespace rowtide::postgres

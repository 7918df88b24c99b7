#include "sources/postgres/scan.hpp"

#include <algorithm>

#include "sources/postgres/source_catalog.hpp"
#include "sources/postgres/table_reader.hpp"

namespace rowtide::pgsource {

std::vector<TableScan> scan_tables(const Plan& plan) {
  const auto connection = std::make_shared<pg::Connection>(connect(plan));
  std::vector<TableScan> scans;
  for (auto& [id, table] : read_tables(*connection, plan, plan.publication)) {
    if (!plan.publication.empty()) {
      std::erase_if(table.leaves, [](const Leaf& leaf) { return leaf.memberships.empty(); });
      if (table.leaves.empty()) continue;
    }
    check_rules(table.relation, plan.rules_of(table.relation), false);
    const Projection projection(table.relation, plan.rules_of(table.relation));
    scans.push_back({projection.output, [connection, table, projection](const BatchVisitor& visit) {
                       begin_snapshot(*connection, {&table}, {});
                       read_table(*connection, table, projection, type_lookup(*connection), {},
                                  [&](const RowBatch& inserts, const Leaf&, const std::string&, std::optional<double>) {
                                    visit(inserts);
                                  });
                       connection->execute("COMMIT");
                     }});
  }
  return scans;
}

}  // namespace rowtide::pgsource

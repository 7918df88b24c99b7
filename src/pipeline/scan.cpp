#include "pipeline/scan.hpp"

#include "change/text.hpp"
#include "change/time_text.hpp"
#include "pipeline/enrichment.hpp"

namespace rowtide {

TableScan enrich(const Plan& plan, TableScan scan) {
  const auto enrichment = std::make_shared<Enrichment>(plan, scan.relation);
  if (enrichment->output() == scan.relation) return scan;
  return {enrichment->output(), [enrichment, read = std::move(scan.read)](const BatchVisitor& visit) {
            const std::string time = to_text(Value::timestamptz(now()));
            read([&](const RowBatch& inserts) {
              RowBatch enriched;
              for (std::size_t index = 0; index < inserts.size(); ++index)
                enrichment->apply(inserts[index], time, enriched);
              visit(enriched);
            });
          }};
}

}  // namespace rowtide

#include "pipeline/enricher.hpp"

#include "change/text.hpp"
#include "change/time_text.hpp"

namespace rowtide {
namespace {

class EnrichedLoad final : public TableLoad {
 public:
  EnrichedLoad(Enricher& enricher, std::unique_ptr<TableLoad> load) : enricher_(enricher), load_(std::move(load)) {}

  void write(const RowBatch& inserts, const Position& position) override {
    load_->write(enricher_.enriched(inserts), position);
  }
  void suspend() override { load_->suspend(); }
  void finish(const Position& position) override { load_->finish(position); }

 private:
  Enricher& enricher_;
  std::unique_ptr<TableLoad> load_;
};

}  // namespace

std::unique_ptr<TableLoad> Enricher::load(const TableHeader& header, const Position& position) {
  return std::make_unique<EnrichedLoad>(*this, sink_->load(enriched(header), position));
}

std::vector<std::string> Enricher::migrate(const std::string& source_identity,
                                           const std::vector<RelationPtr>& relations, bool dry_run) {
  std::vector<RelationPtr> outputs;
  outputs.reserve(relations.size());
  for (const RelationPtr& relation : relations) outputs.push_back(enrichment(relation).output());
  return sink_->migrate(source_identity, outputs, dry_run);
}

const RowBatch& Enricher::enriched(const RowBatch& batch) {
  std::size_t untouched = 0;
  while (untouched < batch.size() && enrichment(batch.relation(untouched)).is_identity()) ++untouched;
  if (untouched == batch.size()) return batch;  // NOLINT(*-return-const-ref-from-parameter): no caller has a temporary.

  const std::string time = to_text(Value::timestamptz(now()));
  buffer_.clear();
  for (std::size_t index = 0; index < batch.size(); ++index) {
    enrichment(batch.relation(index)).apply(batch[index], time, buffer_);
  }
  return buffer_;
}

Enrichment& Enricher::enrichment(const RelationPtr& relation) {
  if (last_used_ != nullptr && last_used_->input() == relation) return *last_used_;
  last_used_ = &tables_.try_emplace({relation->schema, relation->table}, plan_, relation).first->second;
  if (last_used_->input() != relation) *last_used_ = Enrichment(plan_, relation);
  return *last_used_;
}

TableHeader Enricher::enriched(TableHeader header) {
  header.relation = enrichment(header.relation).output();
  return header;
}

}  // namespace rowtide

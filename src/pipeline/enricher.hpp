#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "config/plan.hpp"
#include "pipeline/enrichment.hpp"
#include "pipeline/sink.hpp"

namespace rowtide {

/// Stands before any sink, and passes on each table and row with its Enrichment.
class Enricher final : public Sink {
 public:
  Enricher(const Plan& plan, std::unique_ptr<Sink> sink) : plan_(plan), sink_(std::move(sink)) {}

  [[nodiscard]] std::string identity() const override { return sink_->identity(); }
  [[nodiscard]] SinkTraits traits() const override { return sink_->traits(); }
  Position open(const std::string& source_identity, const std::filesystem::path& state_folder) override {
    return sink_->open(source_identity, state_folder);
  }
  Need need(const RelationPtr& relation) override { return sink_->need(enrichment(relation).output()); }
  bool can_load(const RelationPtr& relation) override { return sink_->can_load(enrichment(relation).output()); }
  std::unique_ptr<TableLoad> load(const TableHeader& header, const Position& position) override;
  void begin() override { sink_->begin(); }
  void define(const TableHeader& header) override { sink_->define(enriched(header)); }
  void write(const RowBatch& batch) override { sink_->write(enriched(batch)); }
  void enter(const Transaction& transaction) override { sink_->enter(transaction); }
  void commit(const Position& position, Durability durability) override { sink_->commit(position, durability); }
  void abort() override { sink_->abort(); }
  void caught_up() override { sink_->caught_up(); }
  void check(std::chrono::milliseconds lag) override { sink_->check(lag); }
  std::vector<std::string> migrate(const std::string& source_identity, const std::vector<RelationPtr>& relations,
                                   bool dry_run) override;
  std::uint64_t quarantined() override { return sink_->quarantined(); }

  /// Valid until the next call.
  const RowBatch& enriched(const RowBatch& batch);

 private:
  Enrichment& enrichment(const RelationPtr& relation);
  TableHeader enriched(TableHeader header);

  const Plan& plan_;
  std::unique_ptr<Sink> sink_;
  std::map<std::pair<std::string, std::string>, Enrichment> tables_;
  Enrichment* last_used_ = nullptr;
  RowBatch buffer_;
};

}  // namespace rowtide

#include "sinks/postgres/staging.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "observe/log.hpp"
#include "pipeline/reset_guard.hpp"
#include "sinks/postgres/apply.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {

bool Staging::can_reuse(const TableHeader& header) const {
  const auto found = stages_.find(label(session_.plan, *header.relation));
  return found != stages_.end() && found->second.header().relation == header.relation &&
         header.coverage == Coverage::changes;
}

void Staging::add(Table table, bool contested) {
  const std::string name = table.name;
  vacate();
  // Tables with foreign keys between them have to land in one statement.
  if (table.existing().linked || std::max(stages_.size(), made_) < most_own_stages) {
    stages_.try_emplace(name, session_, std::move(table), session_.new_stage_name());
    ++made_;
  } else {
    borrower_ = &stages_.try_emplace(name, session_, std::move(table), shared_).first->second;
  }
  if (contested) contested_.push_back(&stages_.at(name));
}

void Staging::fill(Table table, const TableHeader& header) { fill_.emplace(session_, std::move(table), header); }

void Staging::finish_fill() {
  if (!fill_) return;
  applied_[fill_->table().name] += fill_->finish();
  fill_.reset();
}

void Staging::vacate() {
  if (borrower_ == nullptr) return;
  const std::array stages{std::exchange(borrower_, nullptr)};
  Stage& stage = *stages.front();
  std::erase(open_, &stage);
  stage.close();
  if (std::erase(contested_, &stage) != 0) weigh_adoption(session_, stages, stakes_);
  weigh_replacement(stages, stakes_);
  if (stakes_.adoptions.empty() || session_.plan.adopt) return land(stages, std::array{next_claim(stage)});
  // The transaction is going to be refused. It goes on only to tell what --adopt would do.
  stage.drop();
  stages_.erase(std::string(stage.table().name));
}

void Staging::finish(const std::string& table) {
  finish_fill();
  if (const auto stage = stages_.find(table); stage != stages_.end() && std::ranges::contains(open_, &stage->second))
    apply();
}

void Staging::forget(const std::string& table) {
  finish(table);
  if (auto node = stages_.extract(table)) node.mapped().drop();
}

void Staging::open(const TableHeader& header) {
  open_.push_back(&stages_.at(label(session_.plan, *header.relation)));
  open_.back()->open(header);
}

void Staging::write(const RowBatch& batch, std::size_t first, std::size_t last) {
  if (fill_) return fill_->write(batch, first, last);
  stages_.at(label(session_.plan, *batch.relation(first))).write(batch, first, last);
}

void Staging::apply() {
  finish_fill();
  if (open_.empty()) return;
  const std::vector<Stage*> stages = std::exchange(open_, {});
  for (Stage* stage : stages) stage->close();
  borrower_ = nullptr;
  Stakes stakes = std::exchange(stakes_, {});
  weigh_adoption(session_, std::exchange(contested_, {}), stakes);
  guard_others_rows(session_, stakes);
  std::vector<Claim> claims;
  for (Stage* stage : stages) claims.push_back(next_claim(*stage));
  weigh_replacement(stages, stakes);
  guard_against_reset(session_.plan, stakes.lost, stakes.copied);
  land(stages, claims);
}

void Staging::land(std::span<Stage* const> stages, std::span<const Claim> claims) {
  for (Stage* stage : stages) session_.add_key(stage->table());
  for (const auto& [table, rows] : apply_stages(session_, stages)) applied_[table] += rows;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    Stage& stage = *stages[index];
    applied_[stage.table().name] += {.deleted = stage.unkeyed(), .quarantined = stage.refused()};
    session_.save_claim(stage.table(), claims[index]);
    if (stage.header().coverage == Coverage::image && stage.counts().inserts != 0) session_.analyze(stage.table());
    if (!stage.recycle()) stages_.erase(std::string(stage.table().name));
  }
}

void Staging::reset() {
  shared_ = {};
  made_ = 0;
}

void Staging::settle() {
  reset();
  for (const auto& [table, rows] : std::exchange(applied_, {})) {
    session_.metrics.count(table, rows);
    log::debug("{}: {} inserted, {} updated, {} deleted", table, rows.inserted, rows.updated, rows.deleted);
  }
}

Claim Staging::next_claim(Stage& stage) {
  Claim claim = stage.table().updated_claim(Phase::current, stage.header());
  guard_archive(session_, stage, claim);
  return claim;
}

}  // namespace rowtide::postgres

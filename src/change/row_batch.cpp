#include "rowtide/row_batch.hpp"

#include <algorithm>

namespace rowtide {
namespace {

// Room for a typical small transaction, which would otherwise spend its time in growing these lists.
constexpr std::size_t first_entries = 8;
constexpr std::size_t first_values = 32;
constexpr std::size_t smallest_block = 256;
constexpr std::size_t largest_block = std::size_t{120} * 1024;

}  // namespace

void RowBatch::add(const RelationPtr& relation, const RowChange& change) {
  if (entries_.empty()) {
    entries_.reserve(first_entries);
    values_.reserve(first_values);
  }
  const auto known = std::ranges::find(relations_.rbegin(), relations_.rend(), relation);
  auto index = static_cast<std::size_t>(relations_.rend() - known) - 1;
  if (known == relations_.rend()) {
    index = relations_.size();
    relations_.push_back(relation);
  }
  entries_.push_back({.position = change.position,
                      .first_value = static_cast<std::uint32_t>(values_.size()),
                      .relation = static_cast<std::uint32_t>(index),
                      .old_count = static_cast<std::uint16_t>(change.old_values.size()),
                      .new_count = static_cast<std::uint16_t>(change.new_values.size()),
                      .operation = change.operation});
  keep(change.old_values);
  keep(change.new_values);
}

void RowBatch::rebind(const RelationPtr& relation) { std::ranges::fill(relations_, relation); }

void RowBatch::clear() {
  relations_.clear();
  entries_.clear();
  values_.clear();
  blocks_.clear();
  free_ = {};
  kept_bytes_ = 0;
}

void RowBatch::keep(Row row) {
  values_.insert(values_.end(), row.begin(), row.end());
  for (Value& value : std::span{values_}.last(row.size())) {
    if (value.has_bytes()) value = Value::from_bytes(value.kind(), keep(value.as_bytes()));
  }
}

std::string_view RowBatch::keep(std::string_view bytes) {
  if (bytes.size() > free_.size()) {
    // Blocks grow with the batch, so that a batch of one row stays small.
    const std::size_t size = std::max(bytes.size(), std::clamp(kept_bytes_, smallest_block, largest_block));
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    free_ = {blocks_.emplace_back(std::make_unique_for_overwrite<char[]>(size)).get(), size};
  }
  const std::string_view kept{free_.data(), bytes.size()};
  std::ranges::copy(bytes, free_.data());
  free_ = free_.subspan(bytes.size());
  kept_bytes_ += bytes.size();
  return kept;
}

}  // namespace rowtide

#include "change/transaction_buffer.hpp"

#include <algorithm>
#include <utility>

#include "change/bytes.hpp"

namespace rowtide {
namespace {

// Small enough to stay in the processor's cache on its way to disk and back; large enough that tickets are few.
constexpr std::size_t piece_bytes = 256 * kibibyte;

/// Takes up to `count` changes off the end, and says how many it took.
template <typename Piece>
std::size_t drop_last(std::vector<Piece>& pieces, std::size_t count) {
  std::size_t dropped = 0;
  while (dropped < count && !pieces.empty()) {
    const std::size_t part = std::min(count - dropped, pieces.back().size);
    dropped += part;
    pieces.back().size -= part;
    if (pieces.back().size == 0) pieces.pop_back();
  }
  return dropped;
}

}  // namespace

void TransactionBuffer::add(const RelationPtr& relation, const RowChange& change) {
  newest_.add(relation, change);
  ++size_;
  if (newest_.byte_size() >= piece_bytes) close_newest();
}

void TransactionBuffer::cut_to(std::size_t size) {
  close_newest();
  size_ -= drop_last(held_, size_ - size);
  size_ -= drop_last(spilled_, size_ - size);
  held_bytes_ = 0;
  for (const auto& piece : held_) held_bytes_ += piece.content.byte_size();
}

void TransactionBuffer::spill(const std::filesystem::path& folder) {
  close_newest();
  if (!spool_) spool_ = std::make_unique<Spool>(folder, 0);
  for (auto& piece : held_) spilled_.push_back({spool_->store(std::move(piece.content)), piece.size});
  held_.clear();
  held_bytes_ = 0;
}

void TransactionBuffer::close_newest() {
  const std::size_t size = newest_.size();
  if (size == 0) return;
  held_bytes_ += newest_.byte_size();
  held_.push_back({std::exchange(newest_, {}), size});
}

}  // namespace rowtide

#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <vector>

#include "change/spool.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

/// The changes of one transaction, in order: in memory until its owner says spill(), and then in a file of their own.
class TransactionBuffer {
 public:
  void add(const RelationPtr& relation, const RowChange& change);
  /// Forgets all but the first `size` changes.
  void cut_to(std::size_t size);
  /// Moves all that is in memory to a nameless file in `folder`.
  void spill(const std::filesystem::path& folder);

  [[nodiscard]] std::size_t size() const { return size_; }
  /// About how much spill() would free.
  [[nodiscard]] std::size_t memory_size() const { return held_bytes_ + newest_.byte_size(); }

  /// Calls `visit(relation, change)` for each change. It alters nothing, so threads may do it at once.
  template <typename Visit>
  void for_each(const Visit& visit) {
    const auto read = [&](const RowBatch& batch, std::size_t size) {
      for (std::size_t index = 0; index < size; ++index) visit(batch.relation(index), batch[index]);
    };
    RowBatch loaded;
    for (auto& piece : spilled_) read(spool_->load(piece.content, loaded), piece.size);
    for (const auto& piece : held_) read(piece.content, piece.size);
    read(newest_, newest_.size());
  }

 private:
  /// Only the first `size` changes of `content` count: a cut leaves the others in place.
  template <typename Content>
  struct Piece {
    Content content;
    std::size_t size;
  };

  void close_newest();

  std::unique_ptr<Spool> spool_;
  std::vector<Piece<Spool::Ticket>> spilled_;
  std::vector<Piece<RowBatch>> held_;
  RowBatch newest_;
  std::size_t held_bytes_ = 0;
  std::size_t size_ = 0;
};

}  // namespace rowtide

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "change/file.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide {

/// Holds batches for later: in memory up to a budget, then in a nameless file that goes when the spool does.
class Spool {
 public:
  /// Stands for one stored batch.
  class Ticket {
    friend class Spool;
    RowBatch batch_;
    std::vector<RelationPtr> relations_;
    std::uint64_t offset_ = 0;
    std::size_t size_on_disk_ = 0;
  };

  Spool(std::filesystem::path folder, std::size_t memory_budget)
      : folder_(std::move(folder)), memory_left_(memory_budget) {}

  Ticket store(RowBatch batch);
  /// The stored batch. One that went to disk is read into `buffer`.
  RowBatch& load(Ticket& ticket, RowBatch& buffer) const;

 private:
  std::filesystem::path folder_;
  std::size_t memory_left_;
  std::optional<File> file_;
  std::uint64_t file_size_ = 0;
};

}  // namespace rowtide

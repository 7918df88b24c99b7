#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "change/transaction_buffer.hpp"
#include "rowtide/lsn.hpp"

namespace rowtide::pgoutput {

/// The changes of every transaction that awaits its outcome, under one memory budget.
class OpenTransactions {
 public:
  struct Transaction {
    /// Where a subtransaction's changes start. `age` is how far its id is past the top transaction's.
    struct Savepoint {
      std::uint32_t age;
      std::size_t first_change;
    };

    Xid xid{};
    std::shared_ptr<TransactionBuffer> changes;
    /// Ascending in both members.
    std::vector<Savepoint> savepoints;
  };

  OpenTransactions(std::size_t memory_budget, std::filesystem::path spill_folder);

  [[nodiscard]] std::size_t size() const { return open_.size(); }
  /// Throws if it is open already. The reference lasts until close().
  Transaction& open(Xid xid);
  /// Null if it is not open.
  Transaction* find(Xid xid);
  /// `author` is the transaction or subtransaction that made the change, or zero.
  void add(Transaction& transaction, Xid author, const RelationPtr& relation, const RowChange& change);
  /// Forgets the changes of a subtransaction, and of those within it.
  void roll_back(Transaction& transaction, Xid subtransaction);
  /// Hands over the changes, which then no longer count against the budget.
  std::shared_ptr<TransactionBuffer> close(Transaction& transaction);

 private:
  void spill_largest();

  std::size_t memory_budget_;
  std::filesystem::path spill_folder_;
  std::size_t memory_size_ = 0;
  std::map<Xid, Transaction> open_;
};

}  // namespace rowtide::pgoutput

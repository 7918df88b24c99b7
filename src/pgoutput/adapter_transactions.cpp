#include "pgoutput/adapter_transactions.hpp"

#include <algorithm>
#include <utility>

#include "change/bytes.hpp"
#include "change/fail.hpp"

namespace rowtide::pgoutput {
namespace {

// Each write to disk leaves a ticket in memory, so writing single rows would cost more than it frees.
constexpr std::size_t smallest_budget = 64 * kibibyte;

// Ids wrap around, and so does this difference.
std::uint32_t age_of(Xid subtransaction, Xid top) {
  return static_cast<std::uint32_t>(subtransaction) - static_cast<std::uint32_t>(top);
}

}  // namespace

OpenTransactions::OpenTransactions(std::size_t memory_budget, std::filesystem::path spill_folder)
    : memory_budget_(std::max(memory_budget, smallest_budget)), spill_folder_(std::move(spill_folder)) {}

OpenTransactions::Transaction& OpenTransactions::open(Xid xid) {
  const auto [place, is_new] = open_.try_emplace(xid);
  if (!is_new) fail(ErrorKind::malformed, "transaction {} begins a second time", static_cast<std::uint32_t>(xid));
  place->second.xid = xid;
  place->second.changes = std::make_shared<TransactionBuffer>();
  return place->second;
}

OpenTransactions::Transaction* OpenTransactions::find(Xid xid) {
  const auto found = open_.find(xid);
  return found == open_.end() ? nullptr : &found->second;
}

void OpenTransactions::add(Transaction& transaction, Xid author, const RelationPtr& relation, const RowChange& change) {
  TransactionBuffer& changes = *transaction.changes;
  if (author != Xid{}) {
    // A subtransaction gets its id before any within it does. So one that is older than the last noted encloses
    // that, and the changes of both start no later than what is noted already.
    const std::uint32_t age = age_of(author, transaction.xid);
    auto& savepoints = transaction.savepoints;
    if (savepoints.empty() || age > savepoints.back().age) savepoints.push_back({age, changes.size()});
  }
  memory_size_ -= changes.memory_size();
  changes.add(relation, change);
  memory_size_ += changes.memory_size();
  while (memory_size_ > memory_budget_) spill_largest();
}

void OpenTransactions::roll_back(Transaction& transaction, Xid subtransaction) {
  auto& savepoints = transaction.savepoints;
  const auto first =
      std::ranges::lower_bound(savepoints, age_of(subtransaction, transaction.xid), {}, &Transaction::Savepoint::age);
  if (first == savepoints.end()) return;
  memory_size_ -= transaction.changes->memory_size();
  transaction.changes->cut_to(first->first_change);
  memory_size_ += transaction.changes->memory_size();
  savepoints.erase(first, savepoints.end());
}

std::shared_ptr<TransactionBuffer> OpenTransactions::close(Transaction& transaction) {
  auto changes = std::move(transaction.changes);
  memory_size_ -= changes->memory_size();
  open_.erase(Xid{transaction.xid});
  return changes;
}

void OpenTransactions::spill_largest() {
  const auto memory_size = [](const auto& entry) { return entry.second.changes->memory_size(); };
  TransactionBuffer& largest = *std::ranges::max_element(open_, {}, memory_size)->second.changes;
  if (spill_folder_.empty()) spill_folder_ = std::filesystem::temp_directory_path();
  memory_size_ -= largest.memory_size();
  largest.spill(spill_folder_);
}

}  // namespace rowtide::pgoutput

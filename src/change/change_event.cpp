#include "rowtide/change_event.hpp"

#include "change/key_row.hpp"
#include "change/transaction_buffer.hpp"

namespace rowtide {

Fields ChangeEvent::primary_key() const {
  const Row row = key_row(*relation_, change_);
  return row.empty() ? Fields{*relation_, row} : Fields{*relation_, row, relation_->key};
}

std::size_t TransactionEnvelope::size() const { return changes_->size(); }

void TransactionEnvelope::for_each(const std::function<void(const ChangeEvent&)>& visit) const {
  // One event serves every row, which spares each the counting of references.
  ChangeEvent event(nullptr, {}, metadata_);
  event.commit_ = commit_;
  std::uint64_t sequence_number = 0;
  changes_->for_each([&](const RelationPtr& relation, const RowChange& change) {
    if (event.relation_ != relation) event.relation_ = relation;
    event.change_ = change;
    event.sequence_number_ = sequence_number++;
    visit(event);
  });
}

}  // namespace rowtide

#include "change/spool.hpp"

#include <algorithm>

#include "change/change_bytes.hpp"

namespace rowtide {

Spool::Ticket Spool::store(RowBatch batch) {
  Ticket ticket;
  if (batch.byte_size() <= memory_left_) {
    memory_left_ -= batch.byte_size();
    ticket.batch_ = std::move(batch);
    return ticket;
  }
  std::string bytes;
  bytes.reserve(batch.byte_size());
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const auto known = std::ranges::find(ticket.relations_, batch.relation(index));
    put_int(bytes, static_cast<std::uint32_t>(known - ticket.relations_.begin()));
    if (known == ticket.relations_.end()) ticket.relations_.push_back(batch.relation(index));
    put_change(bytes, batch[index]);
  }
  if (!file_) file_ = File::nameless(folder_);
  file_->write(bytes);
  ticket.offset_ = file_size_;
  ticket.size_on_disk_ = bytes.size();
  file_size_ += bytes.size();
  return ticket;
}

RowBatch& Spool::load(Ticket& ticket, RowBatch& buffer) const {
  if (!file_ || ticket.size_on_disk_ == 0) return ticket.batch_;
  buffer.clear();
  const std::string bytes = file_->read_at(ticket.offset_, ticket.size_on_disk_);
  ChangeReader changes;
  for (ByteReader reader(bytes); !reader.done();) {
    const RelationPtr& relation = ticket.relations_.at(reader.take_int<std::uint32_t>());
    buffer.add(relation, changes.take(reader));
  }
  return buffer;
}

}  // namespace rowtide

#include "sinks/jetstream/feed_writer.hpp"

#include <utility>

#include "change/change_bytes.hpp"

namespace rowtide::jetstream {
namespace {

constexpr std::size_t block_bytes = 500 * kibibyte;
/// The Ending and the block's size.
constexpr std::size_t lead_bytes = 1 + sizeof(std::uint32_t);

}  // namespace

FeedWriter::FeedWriter(const Plan& plan, Receiver receiver)
    : plan_(plan),
      profile_(feed::Profile::of(plan).encode()),
      receiver_(std::move(receiver)),
      block_(lead_bytes, '\0') {}

void FeedWriter::define(const TableHeader& header) {
  Table& table = tables_[{header.relation->schema, header.relation->table}];
  if (table.header.relation != header.relation) {
    const TableRules& rules = plan_.rules_of(*header.relation);
    feed::Shape shape{*header.relation, rules.deletes, rules.exclude_columns};
    if (Relation& relation = shape.relation; !plan_.instance.empty()) {
      relation.columns.erase(relation.columns.begin());
      std::erase(relation.key, 0);
      for (std::size_t& index : relation.key) --index;
    }
    table.shape = shape.encode();
  }
  table.header = header;
  renews_ = renews_ || header.coverage == Coverage::image;
  describe(table);
}

void FeedWriter::enter() {
  if (is_open_) start_frame(feed::Frame::boundary);
}

void FeedWriter::write(const RowBatch& batch) {
  const auto own = [this](Row row) { return row.subspan(plan_.instance.empty() || row.empty() ? 0 : 1); };
  Table* table = nullptr;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const RowChange change = batch[index];
    if (change.operation == Operation::message) continue;
    if (const RelationPtr& relation = batch.relation(index); table == nullptr || table->header.relation != relation)
      table = &tables_.find(std::tie(relation->schema, relation->table))->second;
    if (table->commit != commit_) describe(*table);
    start_frame(feed::Frame::change);
    put_int(block_, table->number);
    put_change(block_, {change.operation, own(change.old_values), own(change.new_values), change.position});
  }
}

void FeedWriter::retire(const std::string& table) {
  start_frame(feed::Frame::gone);
  put_sized(block_, table);
  renews_ = true;
}

void FeedWriter::commit() {
  if (!std::exchange(is_open_, false)) return;
  hand_over(std::exchange(renews_, false) ? Ending::commit_that_renews : Ending::commit);
  ++commit_;
  described_ = 0;
}

void FeedWriter::start_frame(feed::Frame kind) {
  if (!std::exchange(is_open_, true)) {
    block_ += static_cast<char>(feed::Frame::profile);
    put_sized(block_, profile_);
  }
  if (block_.size() >= block_bytes) hand_over(Ending::none);
  block_ += static_cast<char>(kind);
}

void FeedWriter::describe(Table& table) {
  start_frame(feed::Frame::table);
  put_sized(block_, table.shape);
  feed::put_header(block_, table.header);
  table.commit = commit_;
  table.number = described_++;
}

void FeedWriter::hand_over(Ending ending) {
  std::string lead(1, static_cast<char>(ending));
  put_int(lead, static_cast<std::uint32_t>(block_.size() - lead_bytes));
  block_.replace(0, lead_bytes, lead);
  receiver_(block_);
  block_.resize(lead_bytes);
}

}  // namespace rowtide::jetstream

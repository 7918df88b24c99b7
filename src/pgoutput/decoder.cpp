#include "rowtide/pgoutput/decoder.hpp"

#include <array>

#include "change/fail.hpp"
#include "pgoutput/table_cache.hpp"

namespace rowtide::pgoutput {
namespace {

const RelationPtr& message_relation() {
  static const RelationPtr relation = [] {
    Relation made;
    made.columns.push_back({.name = "prefix", .type = Type::text, .origin = ColumnOrigin::exact});
    made.columns.push_back({.name = "content", .type = Type::bytes, .origin = ColumnOrigin::exact});
    return std::make_shared<const Relation>(std::move(made));
  }();
  return relation;
}

/// Types one tuple after another in the same memory.
class RowBuffer {
 public:
  std::span<Value> read(const Table& table, Tuple tuple) {
    const Relation& relation = *table.relation;
    if (tuple.size() != table.fields.size()) {
      fail(ErrorKind::malformed, "a row of {}.{} has {} values for {} columns", relation.schema, relation.table,
           tuple.size(), table.fields.size());
    }
    if (values_.size() < tuple.size()) {
      values_.resize(tuple.size());
      scratch_.resize(tuple.size());
    }
    std::size_t index = 0;
    try {
      for (; index < tuple.size(); ++index) {
        values_[index] = read_cell(table.fields[index].reader, tuple[index], scratch_[index]);
      }
    } catch (const Error& error) {
      fail(error.kind(), "cannot decode {}.{}.{}: {}", relation.schema, relation.table, relation.columns[index].name,
           error.what());
    }
    return std::span(values_).first(tuple.size());
  }

 private:
  static Value read_cell(const ValueReader& reader, const Cell& cell, std::string& scratch) {
    if (cell.kind == CellKind::text) return reader.from_text(cell.bytes, scratch);
    if (cell.kind == CellKind::binary) return reader.from_binary(cell.bytes, scratch);
    return cell.kind == CellKind::null ? Value{} : Value::absent();
  }

  std::vector<Value> values_;
  /// One for each column, as a value may point into it.
  std::vector<std::string> scratch_;
};

}  // namespace

/// Visits a Message.
class Decoder::State {
 public:
  using Events = std::span<const Decoded>;

  explicit State(TypeLookup lookup) : tables_(std::move(lookup)) {}

  Events operator()(const Origin&) { return {}; }
  Events operator()(const RelationMessage& message) { return learn(message); }
  Events operator()(const TypeMessage& message) { return learn(message); }

  Events operator()(const Insert& insert) {
    const Table& table = tables_.at(insert.relation);
    return change(table.relation, {Operation::insert, {}, new_row_.read(table, insert.new_tuple)}, insert.xid);
  }

  Events operator()(const Update& update) {
    const Table& table = tables_.at(update.relation);
    const Row before = read_old(table, update.old_kind, update.old_tuple);
    const std::span<Value> after = new_row_.read(table, update.new_tuple);
    for (std::size_t index = 0; index < before.size(); ++index) {
      // A large value is never NULL: there, the old row is only a partition's key under its root's full identity.
      if (after[index].is_absent() && !before[index].is_null()) after[index] = before[index];
    }
    return change(table.relation, {Operation::update, before, after}, update.xid);
  }

  Events operator()(const Delete& removal) {
    const Table& table = tables_.at(removal.relation);
    return change(table.relation, {Operation::remove, read_old(table, removal.old_kind, removal.old_tuple)},
                  removal.xid);
  }

  Events operator()(const Truncate& truncate) {
    truncates_.clear();
    for (const Oid id : truncate.relations) {
      const RelationPtr& relation = tables_.at(id).relation;
      truncates_.emplace_back(Change{relation, {Operation::truncate}, truncate.xid});
    }
    return truncates_;
  }

  Events operator()(const LogicalMessage& message) {
    message_row_ = {Value::text(message.prefix), Value::bytes(message.content)};
    return change(message_relation(), {Operation::message, {}, message_row_, message.lsn}, message.xid,
                  message.transactional);
  }

  template <typename Boundary>
  Events operator()(const Boundary& boundary) {
    follow(boundary);
    boundary_ = boundary;
    return {&boundary_, 1};
  }

 private:
  Events learn(const auto& message) {
    tables_.learn(message);
    return {};
  }

  void follow(const StreamStart& start) { tables_.open_block(start); }
  void follow(const StreamStop&) { tables_.close_block(); }
  void follow(const StreamCommit& commit) { tables_.commit(commit.xid); }
  void follow(const StreamAbort& abort) { tables_.abort(abort.xid, abort.subxid); }
  void follow(const CommitPrepared& commit) { tables_.commit(commit.xid); }
  void follow(const RollbackPrepared& rollback) { tables_.abort(rollback.xid, rollback.xid); }
  static void follow(const auto&) {}

  Row read_old(const Table& table, OldTuple kind, Tuple tuple) {
    if (kind == OldTuple::none) return {};
    const std::span<Value> values = old_row_.read(table, tuple);
    if (kind == OldTuple::full) return values;
    // A partition can have a key that its root, whose Relation message this was, lacks.
    const bool has_key = !table.relation->key.empty();
    for (std::size_t index = 0; index < values.size(); ++index) {
      if (has_key ? !table.fields[index].is_key : values[index].is_null()) values[index] = Value::absent();
    }
    return values;
  }

  Events change(const RelationPtr& relation, const RowChange& row, Xid xid, bool transactional = true) {
    // The one Change is reused: a run of rows of one table then leaves the relation's atomic count alone.
    auto& event = std::get<Change>(change_);
    if (event.relation != relation) event.relation = relation;
    event.row = row;
    event.xid = xid;
    event.transactional = transactional;
    return {&change_, 1};
  }

  TableCache tables_;
  RowBuffer old_row_;
  RowBuffer new_row_;
  std::array<Value, 2> message_row_;
  Decoded change_;
  Decoded boundary_;
  std::vector<Decoded> truncates_;
};

Decoder::Decoder(TypeLookup lookup) : state_(std::make_unique<State>(std::move(lookup))) {}
Decoder::Decoder(Decoder&& other) noexcept = default;
Decoder& Decoder::operator=(Decoder&& other) noexcept = default;
Decoder::~Decoder() = default;

std::span<const Decoded> Decoder::decode(const Message& message) { return std::visit(*state_, message); }

Decoded keep(const Decoded& event) {
  const auto* change = std::get_if<Change>(&event);
  if (change == nullptr) return event;
  const auto storage = std::make_shared<RowBatch>();
  storage->add(change->relation, change->row);
  return Change{change->relation, (*storage)[0], change->xid, change->transactional, change->key_columns, storage};
}

}  // namespace rowtide::pgoutput

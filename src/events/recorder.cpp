#include "events/recorder.hpp"

#include <utility>

#include "change/bytes.hpp"
#include "change/hash.hpp"
#include "change/key_row.hpp"
#include "change/time_text.hpp"
#include "formats/row_json.hpp"

namespace rowtide::events {
namespace {

/// The size at which an envelope is handed on in part, or, if it is no transaction, ended.
constexpr std::size_t part_bytes = 256 * kibibyte;

/// Keeps the three ways of making an id apart.
enum class IdKind : std::uint8_t { logged, copied, compared };

formats::EventId hash_id(std::uint64_t seed, IdKind kind, std::uint64_t scope, std::uint64_t place,
                         std::uint64_t count) {
  const std::array words{big_endian(static_cast<std::uint64_t>(kind)), big_endian(scope), big_endian(place),
                         big_endian(count)};
  const XXH128_hash_t hash = XXH3_128bits_withSeed(words.data(), sizeof words, seed);
  return {hash.high64, hash.low64};
}

}  // namespace

Recorder::Recorder(EventFormat format, const std::string& source_identity, const OutletTraits& outlet,
                   Receiver receiver)
    : format_(format),
      splits_moves_(outlet.orders_by_key || format == EventFormat::debezium),
      origin_{.name = outlet.name, .database = source_identity.substr(source_identity.rfind('/') + 1)},
      source_hash_(stable_hash(source_identity)),
      receiver_(std::move(receiver)) {}

Recorder::Table Recorder::prepare(const RelationPtr& relation) const {
  if (format_ != EventFormat::debezium) return {relation, formats::EventJson(relation)};
  return {relation, formats::DebeziumJson(relation, origin_)};
}

void Recorder::enter(const Transaction& transaction) {
  start(static_cast<std::uint64_t>(transaction.id), transaction.commit_lsn, transaction.committed_at);
  from_log_ = true;
}

void Recorder::enter_pass(std::uint64_t history, std::uint64_t id) {
  start(id, {}, now());
  history_ = history;
}

void Recorder::start(std::uint64_t id, Lsn commit_lsn, Instant time) {
  finish();
  if (std::exchange(transaction_id_, id) != 0) previous_commit_ = commit_lsn_;
  commit_lsn_ = commit_lsn;
  committed_at_ = time;
  if (format_ < EventFormat::debezium) transaction_ = {id, commit_lsn, time};
  sequence_number_ = 0;
  position_.reset();
}

void Recorder::add(Table& table, const RowChange& change, bool copied) {
  if (format_ == EventFormat::none) return;
  if (splits_moves_ && moves_key(*table.relation, change)) return add_move(table, change);
  record(table, change, copied, nullptr);
}

void Recorder::add_move(Table& table, const RowChange& change) {
  std::vector<Value> row;
  for (std::size_t column = 0; column < change.new_values.size(); ++column)
    row.push_back(formats::cell(change.new_values, change.old_values, column));
  const RowChange departure{Operation::remove, change.old_values, {}, change.position};
  const RowChange arrival{Operation::insert, {}, row, change.position};
  record(table, departure, false, &arrival);
  record(table, arrival, false, &departure);
}

void Recorder::record(Table& table, const RowChange& change, bool copied, const RowChange* other_half) {
  const Relation& relation = *table.relation;
  const formats::EventFacts facts{
      .id = next_id(relation, change, copied),
      .sequence_number = transaction_id_ != 0 ? std::optional{sequence_number_++} : std::nullopt,
      .snapshot = copied,
      .moved_from = change.operation == Operation::insert ? other_half : nullptr};
  if (format_ == EventFormat::debezium) return record_for_debezium(table, change, facts, other_half);
  auto& json = std::get<formats::EventJson>(table.json);
  if (format_ == EventFormat::event) {
    text_.clear();
    const std::string_view key = json.append(text_, change, transaction_, facts);
    return receiver_({.schema = relation.schema, .table = relation.table, .key = key, .text = text_});
  }

  if (std::exchange(in_envelope_, true)) {
    text_ += ',';
  } else {
    transaction_.open_envelope(text_);
    envelope_copied_ = copied;
  }
  json.append(text_, change, transaction_, facts);
  if (text_.size() < part_bytes) return;
  if (transaction_id_ == 0) return finish();
  receiver_({.text = text_, .kind = Record::Kind::part});
  text_.clear();
}

void Recorder::record_for_debezium(Table& table, const RowChange& change, const formats::EventFacts& facts,
                                   const RowChange* other_half) {
  auto& json = std::get<formats::DebeziumJson>(table.json);
  for (std::string* text : {&text_, &key_, &id_}) text->clear();
  json.append_key(key_, change);
  json.append_value(text_, change,
                    {.transaction_id = transaction_id_,
                     .previous_commit = previous_commit_,
                     .position = change.position != Lsn{} ? change.position : commit_lsn_,
                     .committed_at = committed_at_,
                     .processed_at = now(),
                     .snapshot = facts.snapshot});
  formats::append_id(id_, facts.id);
  std::string other_key;
  if (other_half != nullptr) json.append_key(other_key, *other_half);
  const bool is_delete = change.operation == Operation::remove;
  const std::array<Header, 2> headers{
      {{HeaderName::event_id, id_}, {is_delete ? HeaderName::new_key : HeaderName::old_key, other_key}}};
  const Relation& relation = *table.relation;
  receiver_({.schema = relation.schema,
             .table = relation.table,
             .key = key_,
             .text = text_,
             .headers = std::span{headers}.first(other_half != nullptr ? 2 : 1)});
  if (is_delete && !key_.empty()) receiver_({.schema = relation.schema, .table = relation.table, .key = key_});
}

void Recorder::finish() {
  if (!std::exchange(in_envelope_, false)) return;
  formats::TransactionJson::close_envelope(text_, from_log_, envelope_copied_);
  receiver_({.text = text_});
  text_.clear();
}

formats::EventId Recorder::next_id(const Relation& relation, const RowChange& change, bool copied) {
  if (!from_log_) return hash_id(source_hash_, IdKind::compared, history_, transaction_id_, sequence_number_);
  if (copied) {
    if (std::exchange(snapshot_, commit_lsn_) != commit_lsn_) rows_of_snapshot_ = 0;
    return hash_id(source_hash_, IdKind::copied, relation.id, static_cast<std::uint64_t>(snapshot_),
                   rows_of_snapshot_++);
  }
  if (std::exchange(position_, change.position) != change.position) rows_at_position_ = 0;
  // A message has the position at which its record ends, where a row of another transaction may start.
  return hash_id(source_hash_, IdKind::logged, transaction_id_, static_cast<std::uint64_t>(change.position),
                 rows_at_position_++);
}

}  // namespace rowtide::events

#include "sources/sqlite/differ.hpp"

#include "change/bytes.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::sqlite {
namespace {

/// Reading the clock for every row would show in a profile.
constexpr unsigned rows_between_checks = 32;

}  // namespace

Shelf rows_shelf(const TrackedTable& table) { return Ledger::shelf("rows of " + table.name()); }

Differ::Differ(const Round& round, TrackedTable& table, Coverage coverage)
    : file_(round.file),
      ledger_(round.ledger),
      table_(table),
      coverage_(coverage),
      archived_(round.sink_compares() && table.rules().deletes != Deletes::mirror),
      reader_(file_.database(), table),
      cursor_(ledger_, rows_shelf(table)) {}

bool Differ::advance(Range& range, std::size_t batch_bytes) {
  cursor_.seek(range.first);
  reader_.seek(range.first);
  for (unsigned rows = 1;; ++rows) {
    const bool has_row = reader_.next() && range.reaches(reader_.identity());
    // Entries before this row stand for rows that are gone.
    while (const LedgerEntry* entry = cursor_.peek()) {
      if (has_row ? entry->identity >= reader_.identity() : !range.reaches(entry->identity)) break;
      if (changes_.byte_size() >= batch_bytes || (++rows % rows_between_checks == 0 && file_.must_yield())) {
        range.first = entry->identity;
        return false;
      }
      ++entries_seen_;
      depart(*entry);
    }
    if (!has_row) return true;
    compare_row();
    if (range.last == reader_.identity()) return true;
    if (changes_.byte_size() >= batch_bytes ||
        (rows % rows_between_checks == 0 && (file_.must_yield() || stop_requested()))) {
      range.first = reader_.identity() + '\0';
      return false;
    }
  }
}

void Differ::rest() {
  reader_.stop();
  cursor_.flush();
}

void Differ::compare_row() {
  const Row row = reader_.row();
  const LedgerEntry* known = cursor_.peek();
  if (known != nullptr && known->identity != reader_.identity()) known = nullptr;
  if (known != nullptr) ++entries_seen_;
  const bool matches = table_.filter().matches(row);
  const std::uint64_t hash = matches ? hash_of(row) : withdrawn;
  if (known != nullptr && known->hash == hash) return cursor_.keep();

  if (encode_key(row); known != nullptr && known->key != key_) {
    depart(*known);
    known = nullptr;
  }
  if (!matches) return withdraw(known);
  emit(known != nullptr ? Operation::update : Operation::insert, row);
  if (known != nullptr) {
    cursor_.drop();
    --table_.state().entries;
  }
  record(hash);
}

/// If an archived row passes the filter again, that must not look like another row taking its key.
void Differ::withdraw(const LedgerEntry* known) {
  if (known != nullptr) depart(*known);
  const bool may_be_archived = known != nullptr || coverage_ == Coverage::image;
  if (may_be_archived && archived_) record(withdrawn);
}

void Differ::record(std::uint64_t hash) {
  cursor_.insert({.identity = reader_.identity(), .hash = hash, .key = key_});
  ++table_.state().entries;
}

void Differ::depart(const LedgerEntry& entry) {
  if (entry.hash != withdrawn) {
    if (listener_) listener_(entry.identity, Operation::remove);
    if (table_.key_is_rowid()) {
      const Value rowid = Value::integer(IdentityCodec::rowid(entry.identity));
      emit_delete({&rowid, 1});
    } else if (!table_.keys_move()) {
      emit_delete(decode_key(entry.key));
    } else {
      has_departed_ = true;
      // Of two entries for one key, it is not known which the sink holds.
      ledger_.statement("INSERT INTO keys VALUES (?, ?) ON CONFLICT DO UPDATE SET detail = 0")
          .bind({Value::bytes(entry.key), Value::integer(static_cast<std::int64_t>(entry.hash))})
          .step();
    }
  }
  cursor_.drop();
  --table_.state().entries;
}

void Differ::pair_up(const RowBatch& found) {
  Statement& claim = ledger_.statement("DELETE FROM keys WHERE key = ? RETURNING detail");
  for (std::size_t index = 0; index < found.size(); ++index) {
    RowChange change = found[index];
    if (claim.bind({Value::bytes(encode_key(change.new_values))}).step()) {
      const bool unchanged = static_cast<std::uint64_t>(claim.integer(0)) == hash_of(change.new_values);
      claim.reset();
      if (unchanged && change.operation == Operation::insert && !table_.state().twins_possible) continue;
      change.operation = Operation::update;
    }
    changes_.add(table_.relation(), change);
  }
}

bool Differ::drain_departed(std::size_t batch_bytes) {
  Statement& take = ledger_.statement("DELETE FROM keys WHERE key = (SELECT min(key) FROM keys) RETURNING key");
  while (changes_.byte_size() < batch_bytes && !file_.must_yield()) {
    if (!take.bind({}).step()) return true;
    const std::string key = take.text(0);
    take.reset();
    if (!table_.state().twins_possible || !redeliver(key)) emit_delete(decode_key(key));
  }
  return false;
}

/// Delivers the row that has `key`, if there still is one: then what departed was only an older sighting of it.
bool Differ::redeliver(std::string_view key) {
  const auto identity = reader_.find(decode_key(key));
  if (!identity) return false;
  reader_.seek(*identity);
  if (!reader_.next()) return false;
  const Row row = reader_.row();
  if (encode_key(row) != key || !table_.filter().matches(row)) return false;

  cursor_.flush();
  cursor_.seek(*identity);
  emit(Operation::update, row);
  if (const LedgerEntry* known = cursor_.peek(); known != nullptr && known->identity == *identity) {
    // Another key's entry is left for the next pass to find; this row then comes once more.
    if (known->key != key) return true;
    cursor_.drop();
    --table_.state().entries;
  }
  record(hash_of(row));
  return true;
}

void Differ::emit(Operation operation, Row row) {
  if (listener_) listener_(reader_.identity(), operation);
  table_.observe(row);
  changes_.add(table_.relation(), {.operation = operation, .new_values = row.first(table_.relation()->columns.size())});
}

void Differ::emit_delete(Row key) {
  const Relation& relation = *table_.relation();
  old_values_.assign(relation.columns.size(), Value::absent());
  for (std::size_t part = 0; part < key.size(); ++part) old_values_[relation.key[part]] = key[part];
  changes_.add(table_.relation(), {.operation = Operation::remove, .old_values = old_values_});
}

std::uint64_t Differ::hash_of(Row row) const { return std::max(table_.hash(row), withdrawn + 1); }

const std::string& Differ::encode_key(Row row) {
  key_.clear();
  if (!table_.key_is_rowid()) {
    for (const std::size_t index : table_.relation()->key) put_value(key_, row[index]);
  }
  return key_;
}

Row Differ::decode_key(std::string_view key) {
  key_values_.clear();
  for (ByteReader reader(key); !reader.done();) key_values_.push_back(reader.take_value());
  return key_values_;
}

}  // namespace rowtide::sqlite

#include "sources/sqlite/ledger_cursor.hpp"

#include <utility>

#include "change/bytes.hpp"

namespace rowtide::sqlite {
namespace {

/// Four fit in one page of the ledger's file. Both are small, since looking up one row reads the whole of each.
constexpr std::size_t page_bytes = 950;

LedgerEntry take_entry(ByteReader& reader) {
  return {.identity = reader.take_sized(), .hash = reader.take_int<std::uint64_t>(), .key = reader.take_sized()};
}

}  // namespace

void LedgerCursor::seek(std::string_view identity) {
  keep_before(identity);
  if (!unread_.empty()) return;
  flush();
  auto page = ledger_.at_or_before(shelf_, identity);
  enter(page ? std::move(page) : ledger_.at_or_after(shelf_, identity));
  keep_before(identity);
}

const LedgerEntry* LedgerCursor::peek() {
  if (unread_.empty() && !at_last_page_ && page_) {
    auto next = ledger_.at_or_after(shelf_, std::string(entry_.identity) + '\0');
    at_last_page_ = !next;
    if (next) {
      flush();
      enter(std::move(next));
    }
  }
  return unread_.empty() ? nullptr : &entry_;
}

void LedgerCursor::keep() {
  out_ += unread_.substr(0, entry_size_);
  unread_.remove_prefix(entry_size_);
  read_entry();
}

void LedgerCursor::drop() {
  changed_ = true;
  unread_.remove_prefix(entry_size_);
  read_entry();
}

void LedgerCursor::insert(const LedgerEntry& entry) {
  changed_ = true;
  put_sized(out_, entry.identity);
  put_int(out_, entry.hash);
  put_sized(out_, entry.key);
  // Pages written now could be mistaken for the next old one, unless there is none or this page has more to read.
  if (out_.size() >= page_bytes * 16 && (at_last_page_ || !unread_.empty())) write_out();
}

void LedgerCursor::flush() {
  out_ += unread_;
  if (changed_) write_out();
  out_.clear();
  changed_ = false;
  enter(std::nullopt);
}

/// A pass over scattered rows steps over half a page for each, so those entries are copied in one piece.
void LedgerCursor::keep_before(std::string_view identity) {
  ByteReader reader(unread_);
  std::string_view rest = unread_;
  // The last entry is left to keep(), since it has to stay in entry_.
  while (!reader.done() && take_entry(reader).identity < identity && !reader.done()) rest = reader.rest();
  out_ += unread_.substr(0, unread_.size() - rest.size());
  unread_ = rest;
  read_entry();
  if (!unread_.empty() && entry_.identity < identity) keep();
}

void LedgerCursor::enter(std::optional<Ledger::Page> page) {
  page_ = std::move(page);
  at_last_page_ = !page_;
  unread_ = page_ ? page_->bytes : std::string_view{};
  read_entry();
}

/// At the end of a page the last entry stays, since the next page is found from its identity.
void LedgerCursor::read_entry() {
  if (unread_.empty()) return;
  ByteReader reader(unread_);
  entry_ = take_entry(reader);
  entry_size_ = unread_.size() - reader.rest().size();
}

void LedgerCursor::write_out() {
  const std::string old_key = page_ ? std::exchange(page_->key, {}) : "";
  const bool keeps_key = !out_.empty() && ByteReader(out_).take_sized() == old_key;
  if (!old_key.empty() && !keeps_key) ledger_.erase(shelf_, old_key);
  // Equal shares, so that a page which has just overflowed does not leave a sliver.
  const std::size_t share = out_.size() / ((out_.size() / page_bytes) + 1);
  for (ByteReader reader(out_); !reader.done();) {
    const std::string_view start = reader.rest();
    const std::string_view key = take_entry(reader).identity;
    while (!reader.done() && start.size() - reader.rest().size() < share) take_entry(reader);
    ledger_.put(shelf_, key, start.substr(0, start.size() - reader.rest().size()));
  }
  out_.clear();
}

}  // namespace rowtide::sqlite

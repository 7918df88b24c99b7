#include "sources/sqlite/row_reader.hpp"

#include <fmt/format.h>

#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide::sqlite {

RowReader::RowReader(const Database& database, const TrackedTable& table)
    : database_(database),
      table_(table),
      codec_(table.identity()),
      select_(fmt::format("SELECT {}, {} FROM {}", codec_.columns(), fmt::join(table.read_columns(), ", "),
                          quote_name(table.name()))),
      values_(table.read_columns().size()) {}

void RowReader::seek(std::string_view first) {
  stop();
  first_ = first;
  identity_.clear();
  if (first.empty()) {
    if (!from_start_) from_start_.emplace(database_, fmt::format("{} ORDER BY {}", select_, codec_.order()));
    rows_ = &*from_start_;
    return;
  }
  if (!from_identity_) {
    from_identity_.emplace(database_,
                           fmt::format("{} WHERE {} ORDER BY {}", select_, codec_.lower_bound(), codec_.order()));
  }
  rows_ = &from_identity_->bind(codec_.decode(first).first(codec_.lower_bound_width()));
}

bool RowReader::next() {
  while (rows_->step()) {
    identity_.swap(previous_);
    codec_.encode(*rows_, identity_);
    if (identity_ <= previous_) {
      fail(ErrorKind::transient, "the rows of {} are out of order. Check the database with PRAGMA integrity_check",
           table_.name());
    }
    if (identity_ >= first_) return true;
  }
  return false;
}

void RowReader::stop() {
  if (rows_ != nullptr) rows_->reset();
}

Row RowReader::row() {
  auto column = static_cast<int>(codec_.width());
  for (Value& value : values_) value = rows_->value(column++);
  return values_;
}

std::optional<std::string> RowReader::find(Row key) {
  if (!by_key_) {
    std::vector<std::string> tests;
    for (const std::size_t index : table_.relation()->key) tests.push_back(table_.read_columns()[index] + " = ?");
    by_key_.emplace(database_, fmt::format("SELECT {} FROM {} WHERE {}", codec_.columns(), quote_name(table_.name()),
                                           fmt::join(tests, " AND ")));
  }
  if (!by_key_->bind(key).step()) return std::nullopt;
  std::string identity;
  codec_.encode(*by_key_, identity);
  by_key_->reset();
  return identity;
}

std::string RowReader::last_identity() {
  Statement last(database_, fmt::format("SELECT {} FROM {} ORDER BY {} LIMIT 1", codec_.columns(),
                                        quote_name(table_.name()), codec_.order(true)));
  std::string identity;
  if (last.step()) codec_.encode(last, identity);
  return identity;
}

}  // namespace rowtide::sqlite

#include "sinks/postgres/log/fold.hpp"

#include <algorithm>
#include <unordered_map>

#include "change/bytes.hpp"

namespace rowtide::postgres {
namespace {

/// All that happened to one key, or to the twins of one row.
struct History {
  Row last;
  /// Rows there are now, less those there were.
  std::int64_t balance = 0;
  bool ends_present = false;
};

class Folder {
 public:
  Folder(std::vector<std::size_t> identity, std::size_t changes) : identity_(std::move(identity)) {
    places_.reserve(changes);
  }

  void note(Row row, int balance, bool present) {
    key_.clear();
    for (const std::size_t column : identity_) put_value(key_, row[column]);
    const auto [place, is_new] = places_.try_emplace(key_, histories_.size());
    if (is_new) histories_.emplace_back();
    History& history = histories_[place->second];
    // A whole row is worth more than the old key of a delete that follows.
    if (present || is_new) history.last = row;
    history.balance += balance;
    history.ends_present = present;
  }

  /// In the order of their first changes.
  [[nodiscard]] const std::vector<History>& histories() const { return histories_; }

 private:
  std::vector<std::size_t> identity_;
  std::string key_;
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<History> histories_;
};

std::vector<RowChange> fold_by_key(const LogTable& table, std::span<const RowChange> changes) {
  Folder folder(table.table.relation->key, changes.size());
  for (const RowChange& change : changes) {
    const bool moves = table.moves_key(change);
    if (moves || change.operation == Operation::remove) folder.note(change.old_values, -1, false);
    if (change.operation != Operation::remove)
      folder.note(change.new_values, moves || change.operation == Operation::insert ? 1 : 0, true);
  }
  std::vector<RowChange> net;
  for (const History& history : folder.histories()) {
    if (history.ends_present) {
      net.push_back({history.balance > 0 && !table.lenient ? Operation::insert : Operation::update, {}, history.last});
    } else if (history.balance < 0 || table.lenient) {
      net.push_back({Operation::remove, history.last, {}});
    }
  }
  // Rows mostly lie in the order of a numeric key. In that order, each page is fetched and written once.
  const std::size_t first = table.table.relation->key.at(table.table.is_shared() ? 1 : 0);
  const auto place = [first](const RowChange& change) {
    const Value& value = change.row()[first];
    return value.has_bytes() ? 0 : value.bits();
  };
  if (!std::ranges::is_sorted(net, {}, place)) std::ranges::sort(net, {}, place);
  return net;
}

std::vector<RowChange> fold_by_count(const LogTable& table, std::span<const RowChange> changes) {
  std::vector<std::size_t> from_source;
  for (const RowEncoder::Field& field : table.encoder.fields()) {
    if (field.from_source) from_source.push_back(field.source_index);
  }
  Folder folder(from_source, changes.size());
  for (const RowChange& change : changes) {
    if (!change.old_values.empty()) folder.note(change.old_values, -1, false);
    if (!change.new_values.empty()) folder.note(change.new_values, 1, true);
  }
  std::vector<RowChange> net;
  for (const History& history : folder.histories()) {
    const RowChange change = history.balance > 0 ? RowChange{Operation::insert, {}, history.last}
                                                 : RowChange{Operation::remove, history.last, {}};
    net.insert(net.end(), static_cast<std::size_t>(std::abs(history.balance)), change);
  }
  return net;
}

}  // namespace

std::optional<std::vector<RowChange>> fold(const LogTable& table, std::span<const RowChange> changes) {
  const bool has_key = !table.table.relation->key.empty();
  const auto is_insert = [](const RowChange& change) { return change.operation == Operation::insert; };
  if ((!table.lenient || !has_key) && std::ranges::all_of(changes, is_insert))
    return std::vector(changes.begin(), changes.end());
  // Folding makes a moved row a new one, which would lack the values of columns that only the target has.
  const bool keeps_more = table.table.has_own_columns();
  const auto defies_folding = [&](const RowChange& change) {
    const bool is_update = change.operation == Operation::update;
    return std::ranges::any_of(change.new_values, &Value::is_absent) ||
           (keeps_more && is_update && (!has_key || table.moves_key(change))) ||
           (table.marks() && change.operation == Operation::remove);
  };
  if (std::ranges::any_of(changes, defies_folding)) return std::nullopt;
  return has_key ? fold_by_key(table, changes) : fold_by_count(table, changes);
}

}  // namespace rowtide::postgres

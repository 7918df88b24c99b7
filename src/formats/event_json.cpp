#include "formats/event_json.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <utility>

#include "change/key_row.hpp"
#include "formats/row_json.hpp"

namespace rowtide::formats {
namespace {

/// In the order of Operation: ours, and pgoutput's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> operation_names{{
    {"insert", "Insert"},
    {"update", "Update"},
    {"delete", "Delete"},
    {"truncate", "Truncate"},
    {"message", "Message"},
}};

std::string name_or_null(std::string_view name) {
  std::string json;
  append_value(json, name.empty() ? Value{} : Value::text(name));
  return json;
}

void append_count(std::string& out, std::optional<std::uint64_t> count) {
  append_value(out, count ? Value::integer(static_cast<std::int64_t>(*count)) : Value{});
}

void append_lsn(std::string& out, Lsn lsn) {
  if (lsn == Lsn{}) return append_value(out, {});
  const auto number = static_cast<std::uint64_t>(lsn);
  std::array<char, sizeof(R"("FFFFFFFF/FFFFFFFF")")> text{};
  const char* end =
      fmt::format_to(text.data(), FMT_COMPILE("\"{:X}/{:X}\""), number >> 32U, static_cast<std::uint32_t>(number));
  out += std::string_view{text.data(), end};
}

}  // namespace

void append_id(std::string& out, const EventId& id) {
  constexpr std::string_view digits = "0123456789abcdef";
  constexpr std::size_t word_digits = 16;
  std::array<char, 2 * word_digits> text{};
  for (std::size_t at = 0; at < word_digits; ++at) {
    text[at] = digits[(id[0] >> (4 * at)) & 15U];
    text[word_digits + at] = digits[(id[1] >> (4 * at)) & 15U];
  }
  out.append(text.data(), text.size());
}

TransactionJson::TransactionJson(std::uint64_t id, Lsn commit_lsn, Instant committed_at) {
  id_and_lsn_.reserve(sizeof(R"("transaction_id":4294967295,"commit_lsn":"FFFFFFFF/FFFFFFFF")"));
  id_and_lsn_ += R"("transaction_id":)";
  append_count(id_and_lsn_, id != 0 ? std::optional{id} : std::nullopt);
  id_and_lsn_ += R"(,"commit_lsn":)";
  append_lsn(id_and_lsn_, commit_lsn);
  append_value(time_, committed_at != Instant{} ? Value::timestamptz(committed_at) : Value{});
}

void TransactionJson::open_envelope(std::string& out) const {
  out.append("{").append(id_and_lsn_).append(R"(,"committed_at":)").append(time_).append(R"(,"events":[)");
}

void TransactionJson::close_envelope(std::string& out, bool from_log, bool snapshot) {
  out += from_log ? R"(],"metadata":{"source":"pgoutput")" : R"(],"metadata":{"source":"sqlite")";
  out += snapshot ? R"(,"snapshot":true}})" : "}}";
}

EventJson::EventJson(RelationPtr relation)
    : relation_(std::move(relation)), labels_(column_labels(*relation_)), converter_(*relation_) {
  for (const auto& [name, pgoutput_name] : operation_names) {
    heads_.push_back(fmt::format(R"(","operation":"{}","schema":{},"table":{},"primary_key":)", name,
                                 name_or_null(relation_->schema), name_or_null(relation_->table)));
    const bool from_log = relation_->id != 0 || name == "message";
    std::string& metadata =
        metadata_.emplace_back(fmt::format(R"(,"metadata":{{"source":"{}")", from_log ? "pgoutput" : "sqlite"));
    if (relation_->id != 0) metadata += fmt::format(R"(,"relation_id":{})", relation_->id);
    if (from_log) metadata += fmt::format(R"(,"pgoutput_event":"{}")", pgoutput_name);
  }
}

std::string_view EventJson::append(std::string& out, const RowChange& change, const TransactionJson& transaction,
                                   const EventFacts& facts) {
  const auto operation = static_cast<std::size_t>(change.operation);
  out += R"({"event_id":")";
  append_id(out, facts.id);
  out += heads_[operation];
  const std::size_t key_start = out.size();
  append_key(out, change);
  const std::size_t key_size = out.size() - key_start;

  out += R"(,"old_values":)";
  if (relation_->id == 0 && change.operation == Operation::update && change.old_values.empty()) {
    // All that SQLite knows of the old row is that it had the same key.
    append_key(out, change);
  } else {
    append_row(out, change.old_values, {});
  }
  out += R"(,"new_values":)";
  append_row(out, change.new_values, change.old_values);

  out += ',';
  out += transaction.id_and_lsn_;
  out += R"(,"source_position":)";
  append_lsn(out, change.position);
  out += R"(,"sequence_number":)";
  append_count(out, facts.sequence_number);
  out += R"(,"occurred_at":)";
  out += transaction.time_;
  out += metadata_[operation];
  if (facts.snapshot) out += R"(,"snapshot":true)";
  append_unchanged(out, change);
  if (facts.moved_from != nullptr) {
    out += R"(,"moved_from":)";
    append_key(out, *facts.moved_from);
  }
  out += "}}";
  return out[key_start] == '{' ? std::string_view{out}.substr(key_start, key_size) : "";
}

void EventJson::append_key(std::string& out, const RowChange& change) {
  const Row row = key_row(*relation_, change);
  const Row fallback = has_old_key(*relation_, change) ? change.new_values : change.old_values;
  const auto is_missing = [&](std::size_t column) { return cell(row, fallback, column).is_absent(); };
  if (row.empty() || relation_->key.empty() || std::ranges::any_of(relation_->key, is_missing)) {
    return append_value(out, {});
  }
  out += '{';
  for (const std::size_t column : relation_->key) append_member(out, column, cell(row, fallback, column));
  close(out, '}');
}

void EventJson::append_row(std::string& out, Row row, Row fallback) {
  if (row.empty()) return append_value(out, {});
  out += '{';
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (const Value& value = cell(row, fallback, column); !value.is_absent()) append_member(out, column, value);
  }
  close(out, '}');
}

void EventJson::append_member(std::string& out, std::size_t column, const Value& value) {
  const Column& shape = relation_->columns[column];
  out += labels_[column];
  if (shape.type == Type::array && value.has_bytes()) {
    append_array(out, value.as_bytes(), shape.element, [&](const Value& element) { append_value(out, element); });
  } else {
    append_value(out, converter_.convert(column, value));
  }
  out += ',';
}

void EventJson::append_unchanged(std::string& out, const RowChange& change) const {
  bool any = false;
  for (std::size_t column = 0; column < change.new_values.size(); ++column) {
    if (!cell(change.new_values, change.old_values, column).is_absent()) continue;
    if (!std::exchange(any, true)) out += R"(,"unchanged":[)";
    append_string(out, relation_->columns[column].name);
    out += ',';
  }
  if (any) close(out, ']');
}

}  // namespace rowtide::formats

#include "formats/debezium_json.hpp"

#include <fmt/compile.h>

#include <utility>

#include "formats/row_json.hpp"

namespace rowtide::formats {
namespace {

/// In the order of Operation.
constexpr std::string_view operation_letters = "cudtm";

std::string as_json(std::string_view text) {
  std::string json;
  append_string(json, text);
  return json;
}

void append_times(std::string& out, Instant time) {
  const std::int64_t microseconds = time.time_since_epoch().count();
  fmt::format_to(std::back_inserter(out), FMT_COMPILE(R"("ts_ms":{},"ts_us":{},"ts_ns":{})"), microseconds / 1000,
                 microseconds, microseconds * 1000);
}

/// `quote` goes on both sides of a number.
void append_number(std::string& out, auto number, std::string_view quote = "") {
  if (number == decltype(number){}) return append_value(out, {});
  fmt::format_to(std::back_inserter(out), FMT_COMPILE("{0}{1}{0}"), quote, static_cast<std::uint64_t>(number));
}

}  // namespace

DebeziumJson::DebeziumJson(RelationPtr relation, const DebeziumOrigin& origin)
    : relation_(std::move(relation)), labels_(column_labels(*relation_)), converter_(*relation_) {
  for (const Column& column : relation_->columns) encoders_.emplace_back(*relation_, column);
  const bool from_log = relation_->id != 0 || relation_->table.empty();
  source_head_ =
      fmt::format(R"("source":{{"version":"rowtide","connector":"{}","name":{},"db":{},"schema":{},"table":{},)",
                  from_log ? "postgresql" : "sqlite", as_json(origin.name), as_json(origin.database),
                  as_json(relation_->schema), as_json(relation_->table));
}

void DebeziumJson::append_key(std::string& out, const RowChange& change) {
  const bool is_message = change.operation == Operation::message;
  if (change.row().empty() || (relation_->key.empty() && !is_message)) return;
  out += '{';
  if (is_message) append_member(out, 0, change.new_values.front());
  for (const std::size_t column : relation_->key)
    append_member(out, column, cell(change.row(), change.old_values, column));
  close(out, '}');
}

void DebeziumJson::append_value(std::string& out, const RowChange& change, const DebeziumFacts& facts) {
  if (change.operation == Operation::message) {
    out += R"({"message":)";
  } else {
    out += R"({"before":)";
    append_before(out, change);
    out += R"(,"after":)";
  }
  append_after(out, change);
  out += ',';
  append_source(out, facts);
  out += R"(,"transaction":null,"op":")";
  const bool is_read = facts.snapshot && change.operation == Operation::insert;
  out += is_read ? 'r' : operation_letters[static_cast<std::size_t>(change.operation)];
  out += "\",";
  append_times(out, facts.processed_at);
  out += '}';
}

void DebeziumJson::append_member(std::string& out, std::size_t column, const Value& value) {
  out += labels_[column];
  encoders_[column].append(out, converter_.convert(column, value));
  out += ',';
}

void DebeziumJson::append_before(std::string& out, const RowChange& change) {
  if (change.old_values.empty() || (change.operation == Operation::update && !relation_->full_identity))
    return formats::append_value(out, {});
  out += '{';
  for (std::size_t column = 0; column < change.old_values.size(); ++column) {
    const Value& value = change.old_values[column];
    append_member(out, column, value.is_absent() ? Value{} : value);
  }
  close(out, '}');
}

void DebeziumJson::append_after(std::string& out, const RowChange& change) {
  if (change.new_values.empty()) return formats::append_value(out, {});
  out += '{';
  for (std::size_t column = 0; column < change.new_values.size(); ++column)
    append_member(out, column, cell(change.new_values, change.old_values, column));
  close(out, '}');
}

void DebeziumJson::append_source(std::string& out, const DebeziumFacts& facts) const {
  out += source_head_;
  append_times(out, facts.committed_at != Instant{} ? facts.committed_at : facts.processed_at);
  out += facts.snapshot ? R"(,"snapshot":"true","sequence":"[)" : R"(,"snapshot":"false","sequence":"[)";
  append_number(out, facts.previous_commit, R"(\")");
  out += ',';
  append_number(out, facts.position, R"(\")");
  out += R"(]","txId":)";
  append_number(out, facts.transaction_id);
  out += R"(,"lsn":)";
  append_number(out, facts.position);
  out += R"(,"xmin":null,"origin":null,"origin_lsn":null})";
}

}  // namespace rowtide::formats

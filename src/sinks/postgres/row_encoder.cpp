#include "sinks/postgres/row_encoder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "change/converter.hpp"
#include "change/fail.hpp"
#include "change/hash.hpp"
#include "change/json_text.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"
#include "sinks/postgres/rejection.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::size_t megabyte = 1'000'000;
/// Spelled in hexadecimal, such a row still fits the 1 GiB that the server takes in one piece.
constexpr std::size_t most_row_megabytes = 500;
constexpr std::size_t longest_key_text = 500;

void append_json(std::string& out, const Value& value) {
  const bool is_number =
      value.kind() == ValueKind::integer || (value.kind() == ValueKind::real && std::isfinite(value.as_real()));
  if (value.is_null() || value.is_absent()) {
    out += "null";
  } else if (is_number || value.kind() == ValueKind::boolean) {
    append_text(out, value);
  } else if (value.kind() == ValueKind::bytes) {
    out += R"("\\x)";
    append_hex(out, value.as_bytes());
    out += '"';
  } else {
    append_json_string(out, clean_text(to_text(value)));
  }
}

}  // namespace

RowEncoder::RowEncoder(const Table& table, std::set<std::string>& reported)
    : relation_(table.relation),
      first_key_part_(table.is_shared() && !relation_->key.empty() ? 1 : 0),
      reported_(reported) {
  for (std::size_t index = 0; index < relation_->columns.size(); ++index) {
    const Column& source = relation_->columns[index];
    const TargetColumn* column = table.existing().find(table.get_column_name(source.name));
    if (column == nullptr) fail(ErrorKind::stale, "{}.{} has gone from the target", table.name, source.name);
    column_names_.push_back(column->name);
    if (column->generated) continue;
    const Type family = family_of(column->type_id);
    fields_.push_back({.source_index = index,
                       .column = *column,
                       .family = family,
                       .in_key = std::ranges::contains(relation_->key, index),
                       .is_stamp = source.origin == ColumnOrigin::stamp,
                       .from_source = source.number != 0,
                       .is_exact = source.origin == ColumnOrigin::exact &&
                                   (family == source.type || (family == Type::other && source.type >= Type::text)),
                       .converter = {get_sql_type(*column),
                                     *relation_,
                                     {.type = source.type,
                                      .sql_type = source.sql_type,
                                      .origin = source.origin,
                                      .not_null = source.not_null || column->not_null}}});
  }
}

std::string RowEncoder::column_list() const {
  std::string list;
  for (const Field& field : fields_) list += (list.empty() ? "" : ", ") + quote_name(field.column.name);
  return list.empty() ? list : '(' + list + ')';
}

CopyFormat RowEncoder::format(const RowBatch& batch) const {
  for (const Field& field : fields_) {
    const bool is_uuid = field.is_exact && field.column.type_id == TypeId::uuid &&
                         relation_->columns[field.source_index].sql_type == "uuid";
    if (field.family == Type::other && !field.column.is_enum && !is_uuid) return CopyFormat::text;
    if (!field.is_exact || field.family < Type::date || field.family > Type::timestamptz) continue;
    // An infinity, or a year out of the usual, comes as text.
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (batch.relation(index) != relation_) continue;
      const Row row = batch[index].row();
      if (!row.empty() && row[field.source_index].has_bytes()) return CopyFormat::text;
    }
  }
  return CopyFormat::binary;
}

std::optional<std::string> RowEncoder::convert(Row row) {
  std::optional<std::string> reason;
  std::size_t bytes = 0;
  for (Field& field : fields_) {
    const Value& value = row[field.source_index];
    if (value.has_bytes()) bytes += value.as_bytes().size();
    if (bytes > most_row_megabytes * megabyte) {
      fail(ErrorKind::failed,
           "{}: the row with the key {} is over the limit of {} MB. Leave out {} with exclude_columns, or the row with "
           "a filter",
           relation_->table, key_text(row), most_row_megabytes, field.column.name);
    }
    const auto converted = field.is_exact ? value : field.converter.convert(value);
    if (!converted || (field.is_exact && !field.converter.is_in_range(value))) {
      reason = describe_conversion_failure(field.column, value);
      field.value = {};
      continue;
    }
    field.value = *converted;
    const bool rewritten =
        value.has_bytes() && converted->has_bytes() && converted->as_bytes().data() != value.as_bytes().data();
    const bool is_decoded = value.kind() == ValueKind::bytes && field.family != Type::text;
    if (rewritten && !is_decoded && !is_clean_text(value.as_bytes()) &&
        reported_.insert(relation_->table + '.' + field.column.name).second) {
      log::info("{}.{} has NUL or bytes that are not UTF-8; each is written as \\xNN", relation_->table,
                field.column.name);
    }
  }
  return reason;
}

void RowEncoder::put(CopyData& data) const {
  for (const Field& field : fields_) data.put(field.value, field.column.type_id);
}

EncodedRows RowEncoder::encode_inserts(const RowBatch& batch, std::size_t first, std::size_t last) {
  EncodedRows encoded{.data = CopyData(format(batch))};
  encoded.data.reserve(batch.byte_size());
  for (std::size_t index = first; index < last; ++index) {
    const Row row = batch[index].new_values;
    if (auto reason = convert(row)) {
      encoded.refusals.push_back(refuse(row, std::move(*reason)));
      continue;
    }
    encoded.data.begin_row(fields_.size());
    put(encoded.data);
    encoded.data.end_row();
    ++encoded.rows;
  }
  return encoded;
}

void RowEncoder::keep_only_key() {
  for (Field& field : fields_) {
    if (!field.in_key) field.value = {};
  }
}

const std::string& RowEncoder::key_text(Row row) {
  const auto parts = std::span{relation_->key}.subspan(first_key_part_);
  key_text_.clear();
  if (parts.empty()) return key_text_;
  if (parts.size() == 1 && row[parts[0]].kind() != ValueKind::bytes) {
    append_text(key_text_, row[parts[0]]);
    if (!is_clean_text(key_text_)) key_text_ = clean_text(key_text_);
  } else {
    for (const std::size_t index : parts) {
      key_text_ += key_text_.empty() ? '[' : ',';
      append_json(key_text_, row[index]);
    }
    key_text_ += ']';
  }
  if (key_text_.size() > longest_key_text) {
    key_text_ = fmt::format("{}... {:x}", clean_text(key_text_.substr(0, longest_key_text)), stable_hash(key_text_));
  }
  return key_text_;
}

Refusal RowEncoder::refuse(Row row, std::string reason) {
  std::string json;
  for (std::size_t index = 0; index < row.size(); ++index) {
    json += index == 0 ? '{' : ',';
    append_json_string(json, column_names_[index]);
    json += ':';
    append_json(json, row[index]);
  }
  return {.key = key_text(row), .reason = std::move(reason), .row_json = json + '}'};
}

}  // namespace rowtide::postgres

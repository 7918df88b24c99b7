#include "sources/sqlite/identity.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"
#include "sources/sqlite/source_file.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;
constexpr int remainder_bias = 1 << 15;

/// In SQLite's order of storage classes.
enum class Tag : std::uint8_t { number = 1, text, bytes };

std::string rowid_name(const TableSchema& table) {
  if (table.key_is_rowid) return quote_name(table.key_names().front());
  for (const char* name : {"_rowid_", "rowid", "oid"}) {
    const auto hides = [&](const ColumnSchema& column) { return lower_case(column.name) == name; };
    if (std::ranges::none_of(table.columns, hides)) return name;
  }
  fail(ErrorKind::failed, "{} has columns named rowid, _rowid_ and oid, which hide its rows' identity. Rename one",
       table.name);
}

/// Integers and reals sort together: by the nearest double, then by what a large integer differs from that.
void put_number(std::string& out, const Value& value) {
  const bool is_real = value.kind() == ValueKind::real;
  const double nearest = (is_real ? value.as_real() : static_cast<double>(value.as_integer())) + 0.0;
  const long double remainder = is_real ? 0 : static_cast<long double>(value.as_integer()) - nearest;
  const auto bits = std::bit_cast<std::uint64_t>(nearest);
  put_int(out, (bits & sign_bit) != 0 ? ~bits : bits | sign_bit);
  put_int(out, static_cast<std::uint16_t>(static_cast<int>(remainder) + remainder_bias));
}

Value take_number(ByteReader& reader) {
  const auto bits = reader.take_int<std::uint64_t>();
  const auto nearest = std::bit_cast<double>((bits & sign_bit) != 0 ? bits ^ sign_bit : ~bits);
  const int remainder = reader.take_int<std::uint16_t>() - remainder_bias;
  if (remainder == 0) return Value::real(nearest);
  return Value::integer(static_cast<std::int64_t>(static_cast<long double>(nearest) + remainder));
}

/// Two zeros end the string; a zero in it is followed by a one.
void put_terminated(std::string& out, std::string_view bytes) {
  for (const char byte : bytes) {
    out += byte;
    if (byte == '\0') out += '\1';
  }
  out.append(2, '\0');
}

std::string take_terminated(ByteReader& reader) {
  for (std::string bytes;;) {
    const char byte = reader.take(1).front();
    if (byte == '\0' && !reader.take_flag()) return bytes;
    bytes += byte;
  }
}

void invert(std::span<char> bytes) {
  for (char& byte : bytes) byte = static_cast<char>(~static_cast<unsigned char>(byte));
}

}  // namespace

IdentityCodec::IdentityCodec(const TableSchema& table, bool utf8_database)
    : is_rowid_(!table.without_rowid), has_plain_key_(!table.key_repeats_column) {
  if (is_rowid_) {
    parts_.push_back({.column = rowid_name(table)});
    return;
  }
  for (const KeyPart& key : table.primary_key) {
    Part part{.column = quote_name(table.columns[key.column].name), .descending = key.descending};
    const std::string collation = lower_case(key.collation);
    if (collation == "nocase") part.folding = Folding::lower_case;
    if (collation == "rtrim") part.folding = Folding::trim_spaces;
    // An order that cannot be imitated is replaced, at the price of a sort.
    const bool known = part.folding != Folding::none || (collation == "binary" && utf8_database);
    part.collate = " COLLATE " + (known ? collation : utf8_collation);
    part.is_stored_so = known && utf8_database;
    parts_.push_back(part);
  }
}

std::string IdentityCodec::columns(std::string_view prefix) const {
  std::vector<std::string> names;
  names.reserve(parts_.size());
  for (const Part& part : parts_) names.push_back(std::string(prefix) + part.column);
  return fmt::to_string(fmt::join(names, ", "));
}

std::string IdentityCodec::order(bool backwards) const {
  std::vector<std::string> terms;
  terms.reserve(parts_.size());
  for (const Part& part : parts_)
    terms.push_back(part.column + part.collate + (part.descending != backwards ? " DESC" : ""));
  return fmt::to_string(fmt::join(terms, ", "));
}

std::size_t IdentityCodec::lower_bound_width() const {
  return static_cast<std::size_t>(std::ranges::find(parts_, !parts_[0].descending, &Part::descending) - parts_.begin());
}

std::string IdentityCodec::compare(std::string_view prefix, std::size_t width, std::string_view comparison) const {
  std::vector<std::string> names;
  std::vector<std::string> parameters;
  for (const Part& part : std::span{parts_}.first(width)) {
    names.push_back(std::string(prefix) + part.column);
    parameters.push_back("?" + part.collate);
  }
  return fmt::format("({}) {} ({})", fmt::join(names, ", "), comparison, fmt::join(parameters, ", "));
}

void IdentityCodec::encode(const Statement& statement, std::string& identity) const {
  identity.clear();
  if (is_rowid_) return put_int(identity, static_cast<std::uint64_t>(statement.integer(0)) ^ sign_bit);
  int column = 0;
  for (const Part& part : parts_) put_part(identity, part, statement.value(column++));
}

std::optional<std::string> IdentityCodec::encode_stored(Row values) const {
  std::string identity;
  if (is_rowid_) {
    put_int(identity, static_cast<std::uint64_t>(values.front().as_integer()) ^ sign_bit);
    return identity;
  }
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    const Value& value = values[index];
    if (!has_plain_key_ || value.is_null() || (value.kind() == ValueKind::text && !parts_[index].is_stored_so))
      return std::nullopt;
    put_part(identity, parts_[index], value);
  }
  return identity;
}

void IdentityCodec::put_part(std::string& identity, const Part& part, const Value& value) {
  const std::size_t start = identity.size();
  if (!value.has_bytes()) {
    put_int(identity, static_cast<std::uint8_t>(Tag::number));
    put_number(identity, value);
  } else {
    const bool is_text = value.kind() == ValueKind::text;
    std::string_view bytes = value.as_bytes();
    if (is_text && part.folding == Folding::trim_spaces) bytes = bytes.substr(0, bytes.find_last_not_of(' ') + 1);
    put_int(identity, static_cast<std::uint8_t>(is_text ? Tag::text : Tag::bytes));
    put_terminated(identity, is_text && part.folding == Folding::lower_case ? lower_case(bytes) : bytes);
  }
  if (part.descending) invert(std::span{identity}.subspan(start));
}

Row IdentityCodec::decode(std::string_view identity) {
  decoded_.clear();
  decoded_bytes_.clear();
  if (is_rowid_) return {&decoded_.emplace_back(Value::integer(rowid(identity))), 1};
  for (const Part& part : parts_) {
    std::string rest(identity);
    if (part.descending) invert(rest);
    ByteReader reader(rest);
    const auto tag = static_cast<Tag>(reader.take_int<std::uint8_t>());
    decoded_.push_back(tag == Tag::number ? take_number(reader)
                                          : Value::from_bytes(tag == Tag::text ? ValueKind::text : ValueKind::bytes,
                                                              decoded_bytes_.emplace_back(take_terminated(reader))));
    identity.remove_prefix(identity.size() - reader.rest().size());
  }
  return decoded_;
}

std::int64_t IdentityCodec::rowid(std::string_view identity) {
  return static_cast<std::int64_t>(ByteReader(identity).take_int<std::uint64_t>() ^ sign_bit);
}

}  // namespace rowtide::sqlite

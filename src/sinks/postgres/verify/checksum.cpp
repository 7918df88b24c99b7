#include "sinks/postgres/verify/checksum.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "change/hash.hpp"
#include "change/text.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {
namespace {

using Field = RowEncoder::Field;

/// Of rows in COPY's binary format, in any order.
struct Sum {
  std::uint64_t rows = 0;
  std::uint64_t hashes = 0;

  void add(std::string_view row) {
    ++rows;
    hashes += stable_hash(row);
  }
  friend bool operator==(const Sum&, const Sum&) = default;
};

Sum sum_target(pg::Connection& connection, const Table& table, const std::vector<Field>& fields) {
  std::string columns;
  for (const Field& field : fields) {
    if (field.is_stamp) continue;
    const std::string name = quote_name(field.column.name);
    columns += (columns.empty() ? "" : ", ") + (field.family == Type::other ? pg::as_output_text(name) : name);
  }
  const bool marks = table.rules->deletes == Deletes::mark && table.existing().find(deleted_at_column) != nullptr;
  connection.execute(fmt::format("COPY (SELECT {} FROM {} t WHERE {}{}) TO STDOUT (FORMAT binary)", columns,
                                 table.only(), table.own_rows,
                                 marks ? fmt::format(" AND {} IS NULL", deleted_at_column) : ""));
  Sum sum;
  connection.read_binary_rows([&](std::string_view row) { sum.add(row); });
  return sum;
}

/// Nothing if a value has no binary form here.
std::optional<Sum> sum_source(RowEncoder& encoder, const TableScan& scan) {
  const auto width = static_cast<std::size_t>(std::ranges::count(encoder.fields(), false, &Field::is_stamp));
  Sum sum;
  bool is_encoded = true;
  CopyData data(CopyFormat::binary);
  scan.read([&](const RowBatch& inserts) {
    for (std::size_t index = 0; is_encoded && index < inserts.size(); ++index) {
      is_encoded = !encoder.convert(inserts[index].new_values);
      data.clear();
      data.begin_row(width);
      for (const Field& field : encoder.fields()) {
        const bool is_text =
            field.family == Type::other ||
            (field.family >= Type::date && field.family <= Type::timestamptz && field.value.has_bytes());
        if (!field.is_stamp) data.put(field.value, is_text ? TypeId::text : field.column.type_id);
      }
      sum.add(data.bytes());
    }
  });
  return is_encoded ? std::optional{sum} : std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> count_if_sums_agree(Session& session, const Table& table, const TableScan& scan) {
  RowEncoder encoder(table, session.escaped_columns);
  // An archive has more rows, and jsonb respells whatever it is given: the sums would hardly ever agree.
  const auto is_respelled = [](const Field& field) { return field.column.type_id == TypeId::jsonb && !field.is_exact; };
  if (table.rules->deletes == Deletes::keep || std::ranges::any_of(encoder.fields(), is_respelled)) return std::nullopt;
  auto target = std::async(std::launch::async, [&session, &table, fields = encoder.fields()] {
    return sum_target(session.connection, table, fields);
  });
  const std::optional<Sum> source = sum_source(encoder, scan);
  const Sum found = target.get();
  return source == found ? std::optional{found.rows} : std::nullopt;
}

}  // namespace rowtide::postgres

#include "sources/sqlite/scan.hpp"

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"
#include "config/check.hpp"
#include "sources/sqlite/reflect.hpp"
#include "sources/sqlite/row_reader.hpp"
#include "sources/sqlite/source_file.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::size_t scan_batch_bytes = 1 * mebibyte;

/// Each batch has a read transaction of its own, so that a slow target holds up neither a writer nor a checkpoint.
void read_in_batches(SourceFile& file, const TrackedTable& table, std::uint64_t expected_schema_hash,
                     const BatchVisitor& visit) {
  RowBatch batch;
  for (std::optional<std::string> first = ""; first; visit(batch)) {
    std::optional<std::string> next;
    file.read([&] {
      batch.clear();
      next.reset();
      if (!first->empty() && schema_hash(file.database()) != expected_schema_hash)
        fail(ErrorKind::stale, "the schema of {} changed while it was being read", table.name());
      RowReader reader(file.database(), table);
      unsigned row_count = 0;
      for (reader.seek(*first); !next && reader.next();) {
        const Row row = reader.row();
        if (table.filter().matches(row))
          batch.add(table.relation(), {.new_values = row.first(table.relation()->columns.size())});
        if (batch.byte_size() >= scan_batch_bytes || (++row_count % 32 == 0 && file.must_yield()))
          next = reader.identity() + '\0';
      }
    });
    first = std::move(next);
  }
}

}  // namespace

std::vector<TableScan> scan_tables(const Plan& plan, const DeliveredKey& delivered_key) {
  const auto file = std::make_shared<SourceFile>(source_path(plan.source));
  file->get_tracker().start_polling();
  Schema schema;
  std::uint64_t hash = 0;
  bool is_utf8 = true;
  file->read([&] {
    Reflection reflection = reflect(file->database());
    throw_if_errors(check_reflection(reflection, plan), ErrorKind::failed);
    schema = std::move(reflection.tables);
    hash = schema_hash(file->database());
    is_utf8 = file->is_utf8();
  });
  throw_if_errors(check_source(plan, schema), ErrorKind::failed);
  std::vector<TableScan> scans;
  for (const auto& [name, table] : schema) {
    if (!plan.rules(name).enabled) continue;
    const std::vector<std::string> key = delivered_key({.table = clean_text(name)});
    const TableState state{.keyed_by_rowid =
                               !key.empty() && key.back().starts_with("_rowid") && !table.find(key.back())};
    const auto tracked = std::make_shared<const TrackedTable>(table, plan.rules(name), state, is_utf8);
    scans.push_back({tracked->relation(), [file, tracked, hash](const BatchVisitor& visit) {
                       read_in_batches(*file, *tracked, hash, visit);
                     }});
  }
  return scans;
}

}  // namespace rowtide::sqlite

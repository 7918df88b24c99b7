#include "sinks/postgres/fill.hpp"

#include <fmt/core.h>

#include "change/fail.hpp"
#include "sinks/postgres/load.hpp"

namespace rowtide::postgres {

bool Fill::serves(Session& session, Table& table, const TableHeader& header) {
  return header.coverage == Coverage::image && !header.keys_may_repeat && !table.claim && !table.left_its_root &&
         !header.relation->columns.empty() && !session.tables_in_quarantine.contains(table.name) &&
         can_load(session, table);
}

Fill::Fill(Session& session, Table table, TableHeader header)
    : session_(session),
      table_(std::move(table)),
      header_(std::move(header)),
      encoder_(table_, session.escaped_columns) {}

void Fill::write(const RowBatch& batch, std::size_t first, std::size_t last) {
  const EncodedRows rows = encoder_.encode_inserts(batch, first, last);
  try {
    rows.data.send(session_.connection, fmt::format("COPY {} {}", table_.sql, encoder_.column_list()));
  } catch (const pg::ServerError& error) {
    if (!error.refuses_row()) throw;
    give_up();
  }
  session_.quarantine.file(session_.connection, table_.name, rows.refusals);
  if (!rows.refusals.empty()) session_.tables_in_quarantine.insert(table_.name);
  counts_ += rows.counts();
}

RowCounts Fill::finish() {
  if (session_.connection.attempt([&] { session_.add_key(table_); })) give_up();
  if (counts_.inserted != 0) session_.analyze(table_);
  session_.save_claim(table_, table_.updated_claim(Phase::current, header_));
  return counts_;
}

void Fill::give_up() {
  session_.connection.execute("ROLLBACK");
  session_.read_catalog();
  session_.begin();
  Table table = session_.recall(header_.relation);
  session_.shape(table, Coverage::image);
  session_.save_claim(table, table.updated_claim(Phase::doubted, header_));
  session_.connection.execute("COMMIT");
  fail(ErrorKind::stale, "{}: the target refuses some of its rows; sending them again with more care", table.name);
}

}  // namespace rowtide::postgres

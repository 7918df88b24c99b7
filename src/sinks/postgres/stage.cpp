#include "sinks/postgres/stage.hpp"

#include <algorithm>
#include <utility>

#include "change/fail.hpp"
#include "pipeline/stop.hpp"
#include "sinks/postgres/rejection.hpp"

namespace rowtide::postgres {
namespace {

/// Below this, the planner's guess for a table with no statistics leads to index look-ups, which is right.
constexpr std::uint64_t rows_worth_statistics = 2000;
/// Nothing vacuums a temporary table.
constexpr std::uint64_t rows_before_renewal = 2000;
constexpr std::size_t bookkeeping_fields = 3;

}  // namespace

Stage::Stage(Session& session, Table table, std::string name, Refusals refusals)
    : session_(session),
      table_(std::move(table)),
      encoder_(table_, session.escaped_columns),
      sql_(table_, encoder_.fields(), {.name = std::move(name)}),
      refusals_(refusals) {
  session_.connection.execute(sql_.create(sql_.name()));
}

Stage::Stage(Session& session, Table table, SharedStage& shared)
    : session_(session),
      table_(std::move(table)),
      encoder_(table_, session.escaped_columns),
      sql_(table_, encoder_.fields(), shared.fit(session, encoder_.fields())),
      is_borrowed_(true) {}

void Stage::open(const TableHeader& header) {
  header_ = header;
  counts_ = {};
  received_ = unkeyed_ = refused_ = 0;
  compares_ = header.coverage == Coverage::image &&
              session_.has_rows(table_, fmt::format("({}) IS NOT FALSE", table_.own_rows));
  if (compares_ && !is_borrowed_) session_.connection.execute(sql_.create(destination()));
  if (header.coverage == Coverage::image && !table_.is_archive() &&
      session_.tables_in_quarantine.erase(table_.name) != 0) {
    session_.quarantine.release_all(session_.connection, table_.name);
  }
}

const std::vector<TargetForeignKey>& Stage::get_foreign_keys() {
  if (foreign_keys_) return *foreign_keys_;
  if (!table_.existing().linked) return foreign_keys_.emplace();
  return foreign_keys_.emplace(read_foreign_keys(session_.connection, session_.plan, table_.existing()));
}

StagedOp Stage::op_for(Operation operation) const {
  if (operation != Operation::insert) return operation == Operation::update ? StagedOp::update : StagedOp::remove;
  const bool may_be_there = header_.coverage == Coverage::changes && (header_.keys_may_repeat || table_.is_archive());
  return may_be_there ? StagedOp::arrive : StagedOp::insert;
}

void Stage::write(const RowBatch& batch, std::size_t first, std::size_t last) {
  const bool releases = session_.tables_in_quarantine.contains(table_.name);
  CopyData data(encoder_.format(batch));
  std::vector<Span> rows;
  std::vector<std::string> keys;
  std::vector<Refusal> refusals;
  for (std::size_t index = first; index < last; ++index) {
    const RowChange change = batch[index];
    StagedOp op = op_for(change.operation);
    if (auto reason = encoder_.convert(change.row()); reason && op != StagedOp::remove) {
      refusals.push_back(encoder_.refuse(change.row(), std::move(*reason)));
      op = StagedOp::refused;
    }
    // A delete must not depend on the row's other values. A key that does not fit is NULL, and matches no row.
    if (op == StagedOp::refused || op == StagedOp::remove) encoder_.keep_only_key();
    counts_.inserts += op == StagedOp::insert ? 1 : 0;
    counts_.updates += op == StagedOp::arrive || op == StagedOp::update ? 1 : 0;
    counts_.deletes += op == StagedOp::remove ? 1 : 0;
    const std::string& key = encoder_.key_text(change.row());
    if (releases) keys.push_back(key);

    rows.push_back({index, data.size(), ++received_});
    append_row(data, op, rows.back().number, key);
  }
  CopyData markers(encoder_.format(batch));
  std::vector<Span> marker_rows;
  for (auto& [row, reason] : send(data, rows)) {
    const RowChange change = batch[row.index];
    if (change.operation == Operation::remove) continue;
    // If it was not the key that failed, the marker keeps the row's last version in the table.
    if (!encoder_.convert(change.row())) refusals.push_back(encoder_.refuse(change.row(), std::move(reason)));
    encoder_.keep_only_key();
    marker_rows.push_back({row.index, markers.size(), row.number});
    append_row(markers, StagedOp::refused, row.number, encoder_.key_text(change.row()));
  }
  send(markers, marker_rows);
  refused_ += refusals.size();
  if (refusals_ == Refusals::counted) return;
  if (session_.quarantine.release(session_.connection, table_.name, keys) == ReleaseResult::emptied)
    session_.tables_in_quarantine.erase(table_.name);
  session_.quarantine.file(session_.connection, table_.name, refusals);
  if (!refusals.empty()) session_.tables_in_quarantine.insert(table_.name);
}

void Stage::append_row(CopyData& data, StagedOp op, std::uint64_t number, std::string_view key) const {
  const char code = static_cast<char>(op);
  data.begin_row(bookkeeping_fields + encoder_.fields().size());
  data.put(Value::text({&code, 1}), TypeId::text);
  data.put(Value::integer(static_cast<std::int64_t>(number)), TypeId::int8);
  data.put(Value::text(key), TypeId::text);
  encoder_.put(data);
  data.end_row();
}

/// Only the server can parse a value of a type that rowtide does not know. After a rejection the range starts again at
/// one row, and grows with the rows accepted since.
std::vector<Stage::Rejection> Stage::send(const CopyData& data, std::span<const Span> rows) {
  pg::Connection& connection = session_.connection;
  std::vector<Rejection> rejections;
  for (std::size_t range_size = rows.size(), accepted_count = 0, suspect_count = 0; !rows.empty();) {
    throw_if_stopped();
    range_size = std::min(range_size, rows.size());
    const std::size_t end = range_size < rows.size() ? rows[range_size].offset : data.size();
    auto error = connection.attempt([&] { data.send(connection, sql_.copy(destination()), rows.front().offset, end); });
    if (error && range_size > 1) {
      suspect_count = std::exchange(range_size, range_size / 2);
      continue;
    }
    if (error) rejections.push_back({rows.front(), describe_copy_error(*error)});
    rows = rows.subspan(range_size);
    accepted_count = error ? 0 : accepted_count + range_size;
    suspect_count -= error ? suspect_count : std::min(suspect_count, range_size);
    if (suspect_count == 0) range_size = std::max<std::size_t>(accepted_count, 1);
  }
  return rejections;
}

std::string Stage::describe_copy_error(const pg::ServerError& error) const {
  std::string reason = describe_rejection(error.what(), error.sqlstate());
  // The context has the stage's name for the column, before a colon and the value, or at its end.
  const std::string context = std::string(error.context()) + ':';
  for (const RowEncoder::Field& field : encoder_.fields()) {
    if (context.contains(fmt::format(" {}:", sql_.get_staged_column(field.column.name).value()))) {
      return fmt::format("the value of {} does not fit the type {}: {}", field.column.name, field.column.sql_type,
                         reason);
    }
  }
  return reason;
}

void Stage::create_index() {
  session_.connection.execute(fmt::format("CREATE INDEX IF NOT EXISTS {0}_n ON {0} (n); ANALYZE {0}", sql_.name()));
  // The index, the statistics and the dead rows would slow every later transaction.
  rows_ever_ = rows_before_renewal;
}

void Stage::close() {
  pg::Connection& connection = session_.connection;
  if (received_ >= rows_worth_statistics) connection.execute("ANALYZE " + destination());
  // Two spellings of one key give a delete and an arrival, and one statement cannot do both to a row.
  if (received_ > 1 && !table_.relation->key.empty() &&
      (header_.keys_may_repeat || (counts_.deletes != 0 && table_.is_archive()))) {
    connection.execute(sql_.drop_repeats(destination()));
  }
  if (compares_) compare_image();
  rows_ever_ += counts_.inserts + counts_.updates + counts_.deletes;
}

void Stage::take_over() {
  header_ = {.relation = table_.relation, .coverage = Coverage::image};
  const pg::Result rows = session_.connection.execute(
      fmt::format("UPDATE {0} SET error = NULL; SELECT count(*) FILTER (WHERE op = 'i'), count(*) FILTER (WHERE op = "
                  "'u'), count(*) FILTER (WHERE op = 'd') FROM {0}",
                  sql_.name()));
  counts_ = {rows.front().count(0), rows.front().count(1), rows.front().count(2)};
}

void Stage::compare_image() {
  pg::Connection& connection = session_.connection;
  if (table_.relation->key.empty()) return compare_keyless_image();
  if (!table_.key_is_enforced()) unkeyed_ = connection.execute(sql_.delete_unkeyed()).affected();
  if (unkeyed_ != 0 && table_.is_archive()) {
    fail(ErrorKind::failed,
         "{} now has a key that does not identify the rows in its archive. Rename the table in the target to keep "
         "them, and rowtide will start a new one",
         table_.name);
  }
  const pg::Result differences = connection.execute(sql_.stage_differences(destination()));
  counts_ = {.inserts = differences.front().count(0), .updates = differences.front().count(1)};
  if (table_.rules->deletes != Deletes::keep)
    counts_.deletes = connection.execute(sql_.stage_deletes(destination())).affected();
  connection.execute(fmt::format("{}; ANALYZE {}", disposal(destination()), sql_.name()));
}

void Stage::compare_keyless_image() {
  pg::Connection& connection = session_.connection;
  if (table_.rules->deletes != Deletes::keep)
    unkeyed_ = connection.execute(sql_.delete_surplus(destination())).affected();
  counts_ = {.inserts = connection.execute(sql_.stage_shortfall(destination())).affected()};
  connection.execute(disposal(destination()));
}

bool Stage::recycle() {
  if (is_borrowed_ || rows_ever_ >= rows_before_renewal || header_.coverage == Coverage::image) {
    drop();
    return false;
  }
  session_.connection.defer("DELETE FROM " + sql_.name());
  return true;
}

void Stage::drop() { session_.connection.execute(disposal(sql_.name())); }

std::string Stage::disposal(const std::string& table) const {
  return (is_borrowed_ ? "TRUNCATE " : "DROP TABLE ") + table;
}

}  // namespace rowtide::postgres

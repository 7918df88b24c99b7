#include "sinks/postgres/small_loads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "change/bytes.hpp"
#include "sinks/postgres/load.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/row_encoder.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::size_t largest_table_bytes = 1 * mebibyte;
constexpr std::size_t most_waiting_bytes = 8 * mebibyte;
/// Up to here an INSERT, which needs no round trip of its own, costs less than the one that COPY needs.
constexpr std::size_t most_inserted_bytes = 8 * kibibyte;

}  // namespace

class SmallLoads::Load final : public TableLoad {
 public:
  Load(SmallLoads& loads, Waiting waiting) : loads_(loads), waiting_(std::move(waiting)) {}

  void write(const RowBatch& inserts, const Position& position) override {
    if (alone_ || !waiting_.rows.empty() || inserts.byte_size() > largest_table_bytes)
      return alone().write(inserts, position);
    for (std::size_t index = 0; index < inserts.size(); ++index)
      waiting_.rows.add(inserts.relation(index), inserts[index]);
    waiting_.at_rows = position;
  }

  void suspend() override { alone().suspend(); }

  void finish(const Position& position) override {
    if (alone_) return alone_->finish(position);
    waiting_.at_end = position;
    loads_.bytes_ += waiting_.rows.byte_size();
    loads_.waiting_.push_back(std::move(waiting_));
    if (loads_.waiting_.size() >= tables_per_transaction || loads_.bytes_ >= most_waiting_bytes) loads_.land();
  }

 private:
  TableLoad& alone() {
    if (alone_) return *alone_;
    loads_.land();
    alone_ = loads_.load_alone(waiting_);
    return *alone_;
  }

  SmallLoads& loads_;
  Waiting waiting_;
  std::unique_ptr<TableLoad> alone_;
};

std::unique_ptr<TableLoad> SmallLoads::start(const TableHeader& header, const Position& position) {
  const Table table = session_.recall(header.relation);
  if (header.coverage == Coverage::image && !table.target && header.relation->types.empty() &&
      header.relation->parents.empty() && !waiting_as(table.name) &&
      !session_.tables_in_quarantine.contains(table.name)) {
    return std::make_unique<Load>(*this, Waiting{.name = table.name, .header = header, .at_start = position});
  }
  land();
  return start_load(session_, header, position);
}

RelationPtr SmallLoads::waiting_as(const std::string& table) const {
  const auto found = std::ranges::find(waiting_, table, &Waiting::name);
  return found != waiting_.end() ? found->header.relation : nullptr;
}

void SmallLoads::land() {
  if (waiting_.empty()) return;
  const std::vector<Waiting> loads = std::exchange(waiting_, {});
  bytes_ = 0;
  bool is_written = false;
  try {
    is_written = write_together(loads);
  } catch (const pg::ServerError& error) {
    if (!error.refuses_row()) throw;
  }
  if (!is_written) {
    session_.connection.execute("ROLLBACK");
    session_.read_catalog();
    for (const Waiting& load : loads) load_alone(load)->finish(load.at_end);
    return;
  }
  Position position;
  for (const Waiting& load : loads) {
    for (const Position* given : {&load.at_start, &load.at_rows, &load.at_end}) position.advance_to(*given);
  }
  session_.registry.commit(session_.connection, position, Durability::later);
  for (const Waiting& load : loads) session_.metrics.count(load.name, {.inserted = load.rows.size()});
}

std::unique_ptr<TableLoad> SmallLoads::load_alone(const Waiting& waiting) {
  std::unique_ptr<TableLoad> load = start_load(session_, waiting.header, waiting.at_start);
  if (!waiting.rows.empty()) load->write(waiting.rows, waiting.at_rows);
  return load;
}

bool SmallLoads::write_together(const std::vector<Waiting>& loads) {
  pg::Connection& connection = session_.connection;
  std::vector<Table> tables;
  for (const Waiting& load : loads) tables.emplace_back(session_.plan, load.header.relation);
  session_.begin();
  lock_for_ddl(connection);
  session_.refresh(tables);
  if (std::ranges::any_of(tables, [](const Table& table) { return table.target.has_value(); })) return false;

  std::set<std::string> schemas;
  for (Table& table : tables) {
    session_.note_origin(table);
    const auto make_schema =
        schemas.insert(table.schema).second ? session_.create_schema_statement(table.schema) : std::nullopt;
    if (make_schema) connection.defer(*make_schema);
    for (const std::string& statement :
         plan_alterations(table, session_.ddl_context(table, Coverage::image)).statements)
      connection.defer(statement);
    table.created = true;
  }
  session_.refresh(tables);
  for (std::size_t index = 0; index < tables.size(); ++index) {
    if (!insert(tables[index], loads[index].rows)) return false;
    if (!tables[index].relation->key.empty()) connection.defer(add_key_statement(tables[index]));
    if (!loads[index].rows.empty()) session_.analyze(tables[index]);
  }
  session_.refresh(tables);
  for (std::size_t index = 0; index < tables.size(); ++index)
    session_.save_claim(tables[index], tables[index].updated_claim(Phase::current, loads[index].header));
  return true;
}

bool SmallLoads::insert(const Table& table, const RowBatch& rows) {
  RowEncoder encoder(table, session_.escaped_columns);
  if (encoder.fields().empty()) return false;
  // Only COPY reports an unresolved `regclass` value as an error in the data.
  const auto is_object_reference = [](const RowEncoder::Field& field) {
    return field.column.sql_type.starts_with("reg");
  };
  if (rows.byte_size() > most_inserted_bytes || std::ranges::any_of(encoder.fields(), is_object_reference)) {
    const EncodedRows encoded = encoder.encode_inserts(rows, 0, rows.size());
    encoded.data.send(session_.connection, fmt::format("COPY {} {}", table.sql, encoder.column_list()));
    return encoded.refusals.empty();
  }
  std::vector<std::string> tuples;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (encoder.convert(rows[index].new_values)) return false;
    std::vector<std::string> literals;
    for (const RowEncoder::Field& field : encoder.fields()) {
      const std::optional<std::string> text = input_text(field.value);
      literals.push_back(text ? pg::quote_literal(*text) : "NULL");
    }
    tuples.push_back(fmt::format("({})", fmt::join(literals, ",")));
  }
  if (!tuples.empty()) {
    session_.connection.defer(
        fmt::format("INSERT INTO {} {} VALUES {}", table.sql, encoder.column_list(), fmt::join(tuples, ",")));
  }
  return true;
}

}  // namespace rowtide::postgres

#include "sinks/postgres/log/set_apply.hpp"

#include <fmt/format.h>

#include "change/text.hpp"

namespace rowtide::postgres {
namespace {

/// The stage has the columns `gone`, then `c0`, `c1` and so on. Its alias is `s`, and the table's is `t`.
class SetApplier {
 public:
  SetApplier(Session& session, LogTable& table, CopyFormat format)
      : session_(session), connection_(session.connection), table_(table), inserts_(format), others_(format) {}

  bool encode(std::span<const RowChange> net) {
    RowEncoder& encoder = table_.encoder;
    for (const RowChange& change : net) {
      if (encoder.convert(change.row())) return false;
      const bool is_insert = change.operation == Operation::insert;
      const bool is_gone = change.operation == Operation::remove;
      CopyData& data = is_insert ? inserts_ : others_;
      data.begin_row(encoder.fields().size() + (is_insert ? 0 : 1));
      if (!is_insert) data.put(Value::boolean(is_gone), TypeId::boolean);
      encoder.put(data);
      data.end_row();
      asked_.inserted += is_insert ? 1 : 0;
      asked_.deleted += is_gone ? 1 : 0;
    }
    asked_.updated = net.size() - asked_.inserted - asked_.deleted;
    return true;
  }

  bool apply() {
    const bool stages = asked_.updated + asked_.deleted != 0;
    if (stages) describe_stage();
    RowCounts done{.inserted = asked_.inserted};
    const auto refusal = connection_.attempt([&] {
      if (stages) done += apply_staged();
      if (asked_.inserted != 0)
        inserts_.send(connection_, fmt::format("COPY {} {}", table_.table.sql, table_.encoder.column_list()));
    });
    if (!refusal) table_.counts += done;
    return !refusal;
  }

 private:
  void describe_stage() {
    std::vector<std::string> definitions;
    for (const RowEncoder::Field& field : table_.encoder.fields()) {
      const std::string staged = fmt::format("c{}", definitions.size());
      const std::string name = quote_name(field.column.name);
      definitions.push_back(staged + ' ' + field.column.sql_type);
      staged_.push_back("s." + staged);
      if (field.in_key) same_key_.push_back(fmt::format("t.{} {} s.{}", name, field.column.equality_operator, staged));
      if (!field.in_key) assignments_.push_back(fmt::format("{} = s.{}", name, staged));
      if (!field.from_source) continue;
      table_row_.push_back(fmt::format("t.{}::{}", name, field.column.sql_type));
      staged_row_.push_back(staged_.back());
    }
    if (table_.marks()) assignments_.push_back(fmt::format("{} = NULL", deleted_at_column));
    if (!table_.stage.empty()) return;
    table_.stage = session_.new_stage_name();
    connection_.execute(
        fmt::format("CREATE TEMP TABLE {} (gone boolean, {})", table_.stage, fmt::join(definitions, ", ")));
  }

  RowCounts apply_staged() {
    const std::string name = table_.table.only();
    const std::string same_key = fmt::to_string(fmt::join(same_key_, " AND "));
    // The stage has no statistics. With an index to use, the planner is spared the guess.
    const bool by_index = !same_key_.empty() && table_.table.key_is_enforced();
    others_.send(connection_, fmt::format("SET LOCAL enable_hashjoin = {0}; SET LOCAL enable_mergejoin = {0}; SET "
                                          "LOCAL enable_nestloop = {1}; COPY {2}",
                                          !by_index, by_index, table_.stage));
    RowCounts done;
    if (asked_.deleted != 0) {
      done.deleted = connection_
                         .execute(same_key_.empty() ? delete_twins()
                                                    : fmt::format("DELETE FROM {} t USING {} s WHERE s.gone AND {}",
                                                                  name, table_.stage, same_key))
                         .affected();
    }
    if (asked_.updated != 0 && !assignments_.empty()) {
      done.updated = connection_
                         .execute(fmt::format("UPDATE {} t SET {} FROM {} s WHERE NOT s.gone AND {}", name,
                                              fmt::join(assignments_, ", "), table_.stage, same_key))
                         .affected();
    }
    if (done.updated < asked_.updated) {
      done.inserted = connection_
                          .execute(fmt::format("INSERT INTO {5} {1} OVERRIDING SYSTEM VALUE SELECT {2} FROM {3} s "
                                               "WHERE NOT s.gone AND NOT EXISTS (SELECT FROM {0} t WHERE {4})",
                                               name, table_.encoder.column_list(), fmt::join(staged_, ", "),
                                               table_.stage, same_key, table_.table.sql))
                          .affected();
    }
    if (!table_.lenient) done.missing = done.inserted + asked_.deleted - std::min(done.deleted, asked_.deleted);
    connection_.defer("RESET enable_hashjoin; RESET enable_mergejoin; RESET enable_nestloop; TRUNCATE " + table_.stage);
    return done;
  }

  /// One scan, however many rows go; and of equal rows, only as many as the source deleted.
  [[nodiscard]] std::string delete_twins() const {
    return fmt::format(R"(
      WITH gone AS (SELECT ROW({1})::text whole, count(*) FROM {2} s GROUP BY 1),
      found AS (SELECT t.tableoid, t.ctid, gone.count, row_number() OVER (PARTITION BY gone.whole) twin
                FROM {0} t JOIN gone ON gone.whole = ROW({3})::text WHERE {4})
      DELETE FROM {0} t USING found WHERE t.tableoid = found.tableoid AND t.ctid = found.ctid AND twin <= found.count)",
                       table_.table.only(), fmt::join(staged_row_, ", "), table_.stage, fmt::join(table_row_, ", "),
                       table_.live_rows());
  }

  Session& session_;
  pg::Connection& connection_;
  LogTable& table_;
  CopyData inserts_;
  CopyData others_;
  RowCounts asked_;
  std::vector<std::string> staged_;
  std::vector<std::string> same_key_;
  std::vector<std::string> assignments_;
  std::vector<std::string> table_row_;
  std::vector<std::string> staged_row_;
};

}  // namespace

bool apply_as_sets(Session& session, LogTable& table, std::span<const RowChange> net, const RowBatch& all) {
  const auto is_update = [](const RowChange& change) { return change.operation == Operation::update; };
  const auto is_unsettable = [](const RowEncoder::Field& field) { return field.column.is_fixed && !field.in_key; };
  if (std::ranges::any_of(table.encoder.fields(), is_unsettable) && std::ranges::any_of(net, is_update)) return false;
  if (table.encoder.fields().empty()) return false;
  SetApplier applier(session, table, table.encoder.format(all));
  return applier.encode(net) && applier.apply();
}

}  // namespace rowtide::postgres

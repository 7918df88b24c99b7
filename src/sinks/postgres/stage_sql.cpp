#include "sinks/postgres/stage_sql.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "change/text.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {
namespace {

template <typename Items>
std::string joined(const Items& items, std::string_view separator, const auto& spell) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += separator;
    text += spell(item);
  }
  return text;
}

std::vector<std::size_t> indexes(std::size_t count) {
  std::vector<std::size_t> all(count);
  std::ranges::iota(all, 0);
  return all;
}

std::string prefixed(std::string_view prefix, const std::vector<std::string>& names) {
  return joined(names, ", ", [&](const std::string& name) { return std::string(prefix) + name; });
}

/// The rest of a list that has begun. A table may have no columns.
std::string continued(const std::string& list) { return list.empty() ? list : ", " + list; }

}  // namespace

// Foreign keys are checked when the whole statement ends, so no order of tables can trip them. Unique indexes are
// checked at once; counting each part in turn makes the deletes go first.
std::string Writes::statement() const {
  return fmt::format("WITH {} SELECT ARRAY[{}]", fmt::join(definitions, ", "),
                     joined(parts, ", ", [](const Part& part) { return "(SELECT count(*) FROM " + part.name + ")"; }));
}

std::string Writes::add(Kind kind, const std::string& table, const std::string& query) {
  std::string name = fmt::format("w{}", definitions.size());
  definitions.push_back(fmt::format("{} AS ({})", name, query));
  parts.insert(std::ranges::upper_bound(parts, kind, {}, &Part::kind), {kind, table, name});
  return name;
}

StageSql::StageSql(const Table& table, const std::vector<RowEncoder::Field>& fields, StageLayout layout)
    : name_(std::move(layout.name)),
      table_name_(table.name),
      table_(table.only()),
      insert_into_(table.sql),
      own_rows_(table.own_rows),
      marks_(table.rules->deletes == Deletes::mark),
      has_mark_column_(table.existing().find(deleted_at_column) != nullptr &&
                       !table.relation->find(deleted_at_column)) {
  std::vector<std::size_t> compared;
  for (const RowEncoder::Field& field : fields) {
    if (field.in_key) key_.push_back(columns_.size());
    if (!field.in_key && !field.is_stamp) compared.push_back(columns_.size());
    staged_.push_back(layout.columns.empty() ? fmt::format("c{}", columns_.size()) : layout.columns[columns_.size()]);
    columns_.push_back(quote_name(field.column.name));
    types_.push_back(field.column.sql_type);
  }
  for (const TargetColumn& column : table.existing().columns) {
    const bool written = std::ranges::contains(columns_, quote_name(column.name)) || column.name == deleted_at_column;
    if (!written && !column.generated) own_columns_.push_back(quote_name(column.name));
  }
  same_key_ = joined(key_, " AND ", [&](std::size_t at) {
    return fmt::format("t.{} {} s.{}", columns_[at], fields[at].column.equality_operator, staged_[at]);
  });
  if (key_.empty()) same_key_ = "false";
  table_row_ = fmt::format("ROW({})", joined(compared, ", ", [&](std::size_t at) {
                             return fmt::format("t.{}::{}", columns_[at], types_[at]);
                           }));
  staged_row_ = fmt::format("ROW({})", joined(compared, ", ", [&](std::size_t at) { return "s." + staged_[at]; }));
  // Comparing stored images works for types with no equality, and tells apart values that only compare equal.
  content_differs_ = fmt::format("record_image_ne({}, {})", table_row_, staged_row_);
  differs_ = has_mark_column_ ? fmt::format("({} OR t.{} IS NOT NULL)", content_differs_, deleted_at_column)
                              : content_differs_;
}

std::string StageSql::create(const std::string& stage) const {
  return fmt::format(
      "CREATE TEMP TABLE {} ({}{})", stage, bookkeeping_columns,
      continued(joined(indexes(staged_.size()), ", ", [&](std::size_t at) { return staged_[at] + ' ' + types_[at]; })));
}

std::string StageSql::copy(const std::string& stage) const {
  return fmt::format("COPY {} (op, n, key{})", stage, continued(prefixed("", staged_)));
}

std::string StageSql::drop_repeats(const std::string& stage) const {
  return fmt::format(R"(DELETE FROM {0} WHERE ctid = ANY (ARRAY(SELECT ctid FROM (
                          SELECT ctid, row_number() OVER (PARTITION BY {1} ORDER BY op = 'd', n DESC) place FROM {0}) ranked
                        WHERE place > 1)))",
                     stage, joined(key_, ", ", [&](std::size_t at) { return staged_[at]; }));
}

std::string StageSql::stage_differences(const std::string& image) const {
  return fmt::format(R"(WITH staged AS (
      INSERT INTO {} (op, n, key, {}) SELECT CASE WHEN t.ctid IS NULL THEN 'i' ELSE 'u' END::"char", s.n, s.key, {}
      FROM {} s LEFT JOIN {} t ON {} WHERE s.op <> 'x' AND (t.ctid IS NULL OR {}) RETURNING op)
    SELECT count(*) FILTER (WHERE op = 'i'), count(*) FILTER (WHERE op = 'u') FROM staged)",
                     name_, prefixed("", staged_), prefixed("s.", staged_), image, table_, same_key_, differs_);
}

std::string StageSql::stage_deletes(const std::string& image) const {
  return fmt::format(R"(INSERT INTO {} (op, n, key, {}) SELECT 'd', -row_number() OVER (), t.{}::text, {} FROM {} t
                        WHERE {}{} AND NOT EXISTS (SELECT FROM {} s WHERE {}))",
                     name_, joined(key_, ", ", [&](std::size_t at) { return staged_[at]; }), columns_[key_.back()],
                     joined(key_, ", ", [&](std::size_t at) { return "t." + columns_[at]; }), table_, own_rows_,
                     marks_ ? fmt::format(" AND t.{} IS NULL", deleted_at_column) : "", image, same_key_);
}

std::string StageSql::delete_unkeyed() const {
  const std::string key = joined(key_, ", ", [&](std::size_t at) { return columns_[at]; });
  return fmt::format(R"(DELETE FROM {0} WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM (
                          SELECT tableoid, ctid, num_nulls({1}) AS nulls, row_number() OVER (PARTITION BY {1}) place
                          FROM {0} t WHERE ({2}) IS NOT FALSE) ranked WHERE nulls > 0 OR place > 1))",
                     table_, key, own_rows_);
}

std::string StageSql::numbered_rows(const std::string& image) const {
  return fmt::format(
      R"(WITH have AS (SELECT tableoid, ctid, {0}::text whole, row_number() OVER (PARTITION BY {0}::text) twin FROM {1} t WHERE {2}{3}),
                        wanted AS (SELECT s.*, {4}::text whole, row_number() OVER (PARTITION BY {4}::text) twin FROM {5} s WHERE op <> 'x'))",
      table_row_, table_, own_rows_, marks_ ? fmt::format(" AND t.{} IS NULL", deleted_at_column) : "", staged_row_,
      image);
}

std::string StageSql::delete_surplus(const std::string& image) const {
  return fmt::format(
      "{} {} WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM have h WHERE NOT EXISTS "
      "(SELECT FROM wanted w WHERE w.whole = h.whole AND w.twin = h.twin))",
      numbered_rows(image),
      marks_ ? fmt::format("UPDATE {} SET {} = now()", table_, deleted_at_column) : "DELETE FROM " + table_);
}

std::string StageSql::stage_shortfall(const std::string& image) const {
  return fmt::format(
      "{0} INSERT INTO {1} (op, n, key{2}) SELECT op, n, key{2} FROM wanted w WHERE NOT EXISTS "
      "(SELECT FROM have h WHERE w.whole = h.whole AND w.twin = h.twin)",
      numbered_rows(image), name_, continued(prefixed("", staged_)));
}

std::string StageSql::stage_surplus(const std::string& image) const {
  return fmt::format(
      "{} INSERT INTO {} (op, n, key, error, duplicate) SELECT 'd', twin, whole, tableoid || ctid::text, true FROM "
      "have h "
      "WHERE NOT EXISTS (SELECT FROM wanted w WHERE w.whole = h.whole AND w.twin = h.twin)",
      numbered_rows(image), name_);
}

std::string StageSql::stage_repeats() const {
  return fmt::format(
      "INSERT INTO {} (op, n, key, error, duplicate) SELECT 'd', twin, key, place, true FROM (SELECT {}::text AS key, "
      "tableoid || ctid::text place, row_number() OVER (PARTITION BY {}) twin FROM {} t WHERE {}) ranked WHERE twin > "
      "1",
      name_, columns_[key_.back()], joined(key_, ", ", [&](std::size_t at) { return columns_[at]; }), table_,
      own_rows_);
}

std::string StageSql::delete_by_place() const {
  return fmt::format(
      "WITH gone AS (DELETE FROM {} WHERE duplicate RETURNING error) {} t {}WHERE t.tableoid || t.ctid::text IN (TABLE "
      "gone)",
      name_, (marks_ && key_.empty() ? "UPDATE " : "DELETE FROM ") + table_,
      marks_ && key_.empty() ? fmt::format("SET {} = now() ", deleted_at_column) : "");
}

std::string StageSql::note_versions() const {
  return fmt::format(
      "UPDATE {0} SET error = NULL WHERE duplicate IS NULL; UPDATE {0} s SET error = t.xmin FROM {1} t WHERE "
      "s.duplicate IS NULL AND {2}",
      name_, table_, same_key_);
}

std::string StageSql::sign() const {
  return fmt::format("md5(ROW(s.op, s.error, {}{})::text)", staged_row_,
                     continued(joined(key_, ", ", [&](std::size_t at) { return "s." + staged_[at]; })));
}

std::string StageSql::from_known(StagedOp op) const {
  return fmt::format("FROM {} s JOIN {} t ON {} WHERE s.op = '{}'", name_, table_, same_key_, static_cast<char>(op));
}

std::string StageSql::from_written() const {
  return fmt::format("FROM {} s JOIN {} t ON {} WHERE s.op IN ('i', 'a', 'u')", name_, table_,
                     key_.empty() ? "true" : same_key_);
}

std::optional<std::string> StageSql::get_staged_column(std::string_view column) const {
  const auto found = std::ranges::find(columns_, quote_name(column));
  if (found == columns_.end()) return std::nullopt;
  return staged_[static_cast<std::size_t>(found - columns_.begin())];
}

std::optional<std::vector<std::string>> StageSql::get_staged_columns(const std::vector<std::string>& columns) const {
  std::vector<std::string> staged_columns;
  for (const std::string& column : columns) {
    const std::optional<std::string> staged = get_staged_column(column);
    if (!staged) return std::nullopt;
    staged_columns.push_back(*staged);
  }
  return staged_columns;
}

std::string StageSql::select_refused() const {
  return fmt::format(
      "SELECT s.key, s.error, (SELECT to_jsonb(r.*) FROM (SELECT {}) r) FROM {} s WHERE s.error IS NOT NULL",
      joined(indexes(staged_.size()), ", ",
             [&](std::size_t index) {
               // jsonb cannot hold every json value.
               return fmt::format("s.{}{} AS {}", staged_[index], types_[index] == "json" ? "::text" : "",
                                  columns_[index]);
             }),
      name_);
}

void StageSql::add_deletes(Writes& writes, const std::string& condition) const {
  const std::string rows = fmt::format("{} s WHERE s.op = 'd' AND {} AND {}", name_, same_key_, condition);
  writes.add(Writes::Kind::remove, table_name_,
             marks_ ? fmt::format("UPDATE {0} t SET {1} = now() FROM {2} AND t.{1} IS NULL RETURNING 1", table_,
                                  deleted_at_column, rows)
                    : fmt::format("DELETE FROM {} t USING {} RETURNING 1", table_, rows));
}

void StageSql::add_updates(Writes& writes, const std::string& condition) const {
  std::vector<std::string> assignments;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    if (!std::ranges::contains(key_, at)) assignments.push_back(fmt::format("{} = s.{}", columns_[at], staged_[at]));
  }
  if (has_mark_column_) assignments.push_back(fmt::format("{} = NULL", deleted_at_column));
  if (assignments.empty()) return;
  writes.add(Writes::Kind::update, table_name_,
             fmt::format("UPDATE {} t SET {} FROM {} s WHERE s.op IN ('a', 'u') AND {} AND {} AND {} RETURNING 1",
                         table_, fmt::join(assignments, ", "), name_, same_key_, differs_, condition));
}

void StageSql::add_replacements(Writes& writes, const std::string& condition) const {
  std::string returned = prefixed("s.", staged_);
  for (const std::string& column : own_columns_) returned += ", t." + column;
  const std::string removed =
      writes.add(Writes::Kind::make_way, table_name_,
                 fmt::format("DELETE FROM {} t USING {} s WHERE s.op IN ('a', 'u') AND {} AND {} AND {} RETURNING {}",
                             table_, name_, same_key_, differs_, condition, returned));
  writes.add(
      Writes::Kind::update, table_name_,
      fmt::format("INSERT INTO {} ({}{}{}) OVERRIDING SYSTEM VALUE SELECT * FROM {} RETURNING 1", insert_into_,
                  fmt::join(columns_, ", "), own_columns_.empty() ? "" : ", ", fmt::join(own_columns_, ", "), removed));
}

void StageSql::add_inserts(Writes& writes, const std::string& condition) const {
  const std::string select = fmt::format("SELECT {} FROM {} s WHERE {}", prefixed("s.", staged_), name_, condition);
  writes.add(
      Writes::Kind::insert, table_name_,
      fmt::format(R"(INSERT INTO {4} {1} OVERRIDING SYSTEM VALUE {2} AND s.op = 'i' UNION ALL
                                                         {2} AND s.op IN ('a', 'u') AND NOT EXISTS (SELECT FROM {0} t WHERE {3}) RETURNING 1)",
                  table_, columns_.empty() ? "" : '(' + prefixed("", columns_) + ')', select, same_key_, insert_into_));
}

}  // namespace rowtide::postgres

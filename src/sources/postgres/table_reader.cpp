#include "sources/postgres/table_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::pgsource {
namespace {

constexpr std::size_t piece_bytes = 4 * mebibyte;

// A resumed snapshot continues after a ctid, so the rows must come in heap order, which an index scan does not keep.
// The planner inlines the SQL functions of index expressions even for a sequential scan, and the unqualified names in
// their bodies need the application's search_path.
constexpr const char* prepare_scan = R"(
  SAVEPOINT reading; LOCK ONLY {0} IN ACCESS SHARE MODE;
  SET LOCAL enable_seqscan = on; SET LOCAL enable_indexscan = off; SET LOCAL enable_indexonlyscan = off;
  SET LOCAL enable_bitmapscan = off;
  SELECT oid = {1}::regclass AND relfilenode = pg_relation_filenode(oid), pg_relation_size(oid) / current_setting('block_size')::int,
    (SELECT set_config('search_path', concat_ws(', ', 'pg_catalog', string_agg(DISTINCT pronamespace::regnamespace::text, ', '),
                                                (SELECT nullif(reset_val, '') FROM pg_settings WHERE name = 'search_path')), true)
     FROM pg_depend JOIN pg_proc p ON refclassid = p.tableoid AND refobjid = p.oid
     WHERE classid = 'pg_class'::regclass AND objid IN (SELECT indexrelid FROM pg_index WHERE indrelid = {2}) HAVING count(*) > 0)
  FROM pg_class WHERE oid = {2})";

class TableReader {
 public:
  TableReader(pg::Connection& connection, const SourceTable& table, const Projection& projection,
              const pgoutput::TypeLookup& lookup)
      : connection_(connection), table_(table), projection_(projection), values_(projection.read.columns.size()) {
    for (const Column& column : projection.read.columns) {
      const std::size_t index = table.relation.find(column.name).value_or(0);
      const Field& field = fields_.emplace_back(Field{{table.facts[index].type, lookup}, {}});
      std::string name = column.expression.empty() ? quote_name(column.name) : "NULL";
      if (column.number == partition_column_number) name = "tableoid::bigint";
      select_ += ", " + (field.reader.reads_binary() ? name : pg::as_output_text(name));
    }
  }

  void read(const SnapshotCursor& after, const BatchConsumer& consume) {
    auto leaf = std::ranges::find(table_.leaves, after.leaf, &Leaf::id);
    if (leaf == table_.leaves.end()) leaf = table_.leaves.begin();
    for (; leaf != table_.leaves.end(); ++leaf) {
      std::string condition = leaf->row_filter.empty() ? "true" : leaf->row_filter;
      if (leaf->id == after.leaf)
        condition = fmt::format("ctid > {} AND ({})", pg::quote_literal(after.ctid), condition);
      read_leaf(*leaf, condition, consume);
    }
  }

 private:
  struct Field {
    pgoutput::ValueReader reader;
    std::string scratch;
  };

  void read_leaf(const Leaf& leaf, const std::string& condition, const BatchConsumer& consume) {
    const auto deliver = [&](double pages) {
      throw_if_stopped();
      consume(batch_, leaf, fmt::format("({},{})", page_, item_),
              table_.leaves.size() == 1 && pages > 0 ? std::optional{page_ / pages} : std::nullopt);
      batch_.clear();
    };
    // Going back to the savepoint frees the locks on the indexes, which thousands of tables would run out of.
    const pg::Result heap =
        connection_.execute(fmt::format(prepare_scan, leaf.sql, pg::quote_literal(leaf.sql), leaf.id));
    if (!heap.front().flag(0))
      fail(ErrorKind::stale, "{} was renamed or rewritten in the source after the snapshot was taken", leaf.sql);
    const auto pages = static_cast<double>(heap.front().integer(1));
    page_ = item_ = 0;
    connection_.execute(fmt::format("COPY (SELECT ctid{} FROM ONLY {} WHERE {}) TO STDOUT (FORMAT binary)", select_,
                                    leaf.sql, condition));
    connection_.read_binary_rows([&](std::string_view row) {
      ByteReader reader(row.substr(sizeof(std::int16_t)));
      read_row(reader);
      if (batch_.byte_size() >= piece_bytes) deliver(pages);
    });
    connection_.execute("ROLLBACK TO reading; RELEASE reading");
    if (!batch_.empty()) deliver(pages);
  }

  void read_row(ByteReader& reader) {
    reader.take(sizeof(std::int32_t));
    const std::pair previous_ctid{page_, item_};
    page_ = reader.take_int<std::uint32_t>();
    item_ = reader.take_int<std::uint16_t>();
    if (std::pair{page_, item_} <= previous_ctid) {
      fail(ErrorKind::failed,
           "{}: the source returned the row at ({},{}) out of heap order, so the snapshot could not be resumed. Check "
           "the source for a planner extension or a table access method other than heap",
           table_.name(), page_, item_);
    }
    auto value = values_.begin();
    for (Field& field : fields_) {
      const auto size = reader.take_int<std::int32_t>();
      if (size < 0) {
        *value++ = {};
        continue;
      }
      const std::string_view bytes = reader.take(static_cast<std::size_t>(size));
      *value++ = field.reader.reads_binary() ? field.reader.from_binary(bytes, field.scratch)
                                             : field.reader.from_text(bytes, field.scratch);
    }
    if (projection_.filter.matches(values_)) projection_.add({.new_values = values_}, batch_);
  }

  pg::Connection& connection_;
  const SourceTable& table_;
  const Projection& projection_;
  std::vector<Field> fields_;
  std::string select_;
  std::vector<Value> values_;
  RowBatch batch_;
  std::uint32_t page_ = 0;
  std::uint16_t item_ = 0;
};

}  // namespace

void read_table(pg::Connection& connection, const SourceTable& table, const Projection& projection,
                const pgoutput::TypeLookup& lookup, const SnapshotCursor& after, const BatchConsumer& consume) {
  TableReader(connection, table, projection, lookup).read(after, consume);
}

}  // namespace rowtide::pgsource

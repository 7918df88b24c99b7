#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "catalog/schema.hpp"
#include "config/rules.hpp"
#include "pipeline/row_filter.hpp"
#include "sources/sqlite/column_type.hpp"
#include "sources/sqlite/identity.hpp"
#include "sources/sqlite/table_state.hpp"

namespace rowtide::sqlite {

/// A source table as the sink sees it: the selected columns, their types so far, and a key that identifies rows.
///
/// A row as it is read has the relation's columns, then those that only a filter needs.
class TrackedTable {
 public:
  TrackedTable(TableSchema schema, const TableRules& rules, TableState state, bool utf8_database);

  [[nodiscard]] const std::string& name() const { return schema_.name; }
  [[nodiscard]] const TableSchema& schema() const { return schema_; }
  [[nodiscard]] const TableRules& rules() const { return *rules_; }
  [[nodiscard]] const RelationPtr& relation() const { return relation_; }
  [[nodiscard]] const IdentityCodec& identity() const { return identity_; }
  [[nodiscard]] const RowFilter& filter() const { return filter_; }
  /// The SQL for each value of a row as it is read.
  [[nodiscard]] const std::vector<std::string>& read_columns() const { return read_columns_; }
  [[nodiscard]] bool is_snapshot() const { return rules_->entry.table_class == TableClass::snapshot; }
  [[nodiscard]] bool key_is_rowid() const { return key_is_rowid_; }
  /// Whether the key is the column `_rowid`, which the source does not declare.
  [[nodiscard]] bool has_added_key() const { return !schema_.find(key_names_.front()); }
  /// Whether a key can move from one identity to another.
  [[nodiscard]] bool keys_move() const { return keys_move_; }

  /// Independent of the order of the columns and of those that are NULL, so that adding one changes no row.
  [[nodiscard]] std::uint64_t hash(Row row) const;
  /// Learns from a row that will be delivered.
  void observe(Row row);
  /// Makes the relation fit every row observed. Returns whether it had to change.
  bool reshape();
  /// Finds another key, because two rows have one key once it is converted.
  void abandon_key();

  TableState& state() { return state_; }
  /// Whether the ledger's entries were made with the present key and types.
  [[nodiscard]] bool ledger_applies() const { return state_.layout == layout_; }
  /// Whether the sink has been given the present relation and rules.
  [[nodiscard]] bool is_announced() const { return state_.shape == shape_; }
  /// Records that both are so from now on.
  void mark_delivered();

 private:
  void arrange();
  [[nodiscard]] std::vector<std::string> selected_columns() const;
  [[nodiscard]] Relation describe() const;

  TableSchema schema_;
  const TableRules* rules_;
  TableState state_;
  IdentityCodec identity_;
  std::vector<std::string> key_names_;
  std::vector<ColumnSchema> columns_;
  std::vector<ColumnTyper> typers_;
  std::vector<std::uint64_t> seeds_;
  std::vector<std::string> read_columns_;
  RelationPtr relation_;
  RowFilter filter_;
  bool key_is_rowid_ = false;
  bool keys_move_ = false;
  bool key_unusable_ = false;
  std::uint64_t layout_ = 0;
  std::uint64_t shape_ = 0;
};

}  // namespace rowtide::sqlite

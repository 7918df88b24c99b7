// From the rows that the source has to the rows that the sink gets.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pipeline/projection.hpp"
#include "rowtide/row_batch.hpp"
#include "sources/postgres/followed_table.hpp"

namespace rowtide::pgsource {

/// Events have the same columns by copy as by stream, whether or not the server sends those that are generated.
Relation without_generated(const Relation& shape, const Relation& catalog);

/// Whether each of the input's columns is one that the catalog has or had, and its replica identity is the table's key.
bool matches_catalog(const Relation& input, const FollowedTable& followed);

/// Turns the changes of one relation of the stream into a projection's.
class RowMapper {
 public:
  /// For a sink that keeps tables: to the table's present shape. Requires matches_catalog().
  static RowMapper to_present(const Relation& input, const FollowedTable& followed,
                              std::shared_ptr<const Projection> projection, const pgoutput::TypeLookup& lookup);
  /// For events: in the shape that they have, under their root's name.
  static RowMapper as_streamed(const Relation& input, const FollowedTable& followed, TableRules rules);

  [[nodiscard]] const RelationPtr& output() const { return projection_->output; }
  /// Adds to `out` what the change means to the sink, if anything. Returns false if that cannot be known.
  bool map(const RowChange& change, bool split_moves, RowBatch& out);

 private:
  using Labels = std::set<std::string, std::less<>>;

  RowMapper(const Relation& input, const FollowedTable& followed, std::shared_ptr<const Projection> projection);
  Row arrange(Row row, std::vector<Value>& values) const;

  std::shared_ptr<const Projection> projection_;
  bool has_old_rows_;
  bool has_key_;
  /// By column index, while the stream is behind a catalog change. A label that was added and then renamed between two
  /// reads of the catalog shows only in the stream.
  std::vector<std::pair<std::size_t, Labels>> enum_labels_;
  /// For each column that is read: where the input has it, or else its value.
  std::vector<std::optional<std::size_t>> places_;
  std::vector<Value> fillers_;
  std::deque<std::string> filler_bytes_;
  bool in_place_ = false;
  std::vector<Value> old_values_;
  std::vector<Value> new_values_;
};

}  // namespace rowtide::pgsource

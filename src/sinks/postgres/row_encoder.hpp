#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "change/converter.hpp"
#include "observe/metrics.hpp"
#include "rowtide/row_batch.hpp"
#include "sinks/postgres/copy_data.hpp"
#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

/// A row that cannot be stored, for the quarantine.
struct Refusal {
  std::string key;
  std::string reason;
  std::string row_json;
};

struct EncodedRows {
  CopyData data;
  std::size_t rows = 0;
  std::vector<Refusal> refusals;

  [[nodiscard]] RowCounts counts() const { return {.inserted = rows, .quarantined = refusals.size()}; }
};

/// Converts a relation's rows to the types of its table in the target, exactly or not at all.
class RowEncoder {
 public:
  /// A column that is written.
  struct Field {
    std::size_t source_index;
    TargetColumn column;
    Type family;
    bool in_key;
    /// Differs with each delivery, so it does not count in a comparison.
    bool is_stamp;
    /// Not added by the configuration.
    bool from_source;
    /// Its values are of the right family as they come.
    bool is_exact;
    Converter converter;
    Value value;
  };

  /// `reported` holds the columns whose escapes have been logged.
  RowEncoder(const Table& table, std::set<std::string>& reported);

  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }
  /// `("a", "b")`, or nothing if there are no columns.
  [[nodiscard]] std::string column_list() const;
  /// Binary, if that can carry all of the table's rows in `batch`.
  [[nodiscard]] CopyFormat format(const RowBatch& batch) const;

  /// Returns the reason if a value does not fit; that value is then NULL.
  std::optional<std::string> convert(Row row);
  /// Appends the values of the last row converted.
  void put(CopyData& data) const;
  /// All of that for the batch's rows from `first` to before `last`.
  EncodedRows encode_inserts(const RowBatch& batch, std::size_t first, std::size_t last);
  void keep_only_key();

  /// The same for every version of a row. Valid until the next call.
  const std::string& key_text(Row row);
  Refusal refuse(Row row, std::string reason);

 private:
  RelationPtr relation_;
  std::size_t first_key_part_;
  std::set<std::string>& reported_;
  std::vector<Field> fields_;
  /// In the target, for each column of the relation.
  std::vector<std::string> column_names_;
  std::string key_text_;
};

}  // namespace rowtide::postgres

// The statements that move rows from a stage into its table. Nothing here talks to the server.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/postgres/row_encoder.hpp"
#include "sinks/postgres/table.hpp"

namespace rowtide::postgres {

/// What a staged row asks for, as its column `op` holds it.
enum class StagedOp : char {
  /// The key is not in the table.
  insert = 'i',
  /// The key is new to the source, but the table may have it.
  arrive = 'a',
  /// Inserted if the table lacks it.
  update = 'u',
  remove = 'd',
  /// In quarantine; in an image, it keeps the row's last version from being deleted.
  refused = 'x',
};

/// The parts of one statement, as data-modifying WITH queries that return a row for each row written.
struct Writes {
  /// In the order in which they must run.
  enum class Kind : std::uint8_t { remove, make_way, update, insert };
  struct Part {
    Kind kind;
    std::string table;
    std::string name;
  };

  std::vector<std::string> definitions;
  /// In that order.
  std::vector<Part> parts;

  /// Selects an array with the number of rows that each part wrote.
  [[nodiscard]] std::string statement() const;
  [[nodiscard]] bool has_replacements() const { return std::ranges::contains(parts, Kind::make_way, &Part::kind); }
  /// Returns the name by which a later part can read what `query` returns.
  std::string add(Kind kind, const std::string& table, const std::string& query);
};

/// What every stage begins with. `n` is the row's number. `violated` names the constraint or column of an error.
inline constexpr std::string_view bookkeeping_columns =
    R"(op "char", n bigint, key text, error text, error_code text, violated text, is_blocked boolean, duplicate boolean)";

/// The table in which an image waits to be compared.
inline std::string image_of(const std::string& stage) { return stage + "_image"; }

struct StageLayout {
  std::string name;
  /// One for each field. If empty, they are `c0`, `c1` and so on.
  std::vector<std::string> columns;
};

/// A stage's alias is `s`, and the table's is `t`.
class StageSql {
 public:
  StageSql(const Table& table, const std::vector<RowEncoder::Field>& fields, StageLayout layout);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string create(const std::string& stage) const;
  [[nodiscard]] std::string copy(const std::string& stage) const;
  /// Keeps one change for each key: the last that is not a delete.
  [[nodiscard]] std::string drop_repeats(const std::string& stage) const;

  /// Stages the rows of `image` that the table lacks or has in another version.
  [[nodiscard]] std::string stage_differences(const std::string& image) const;
  /// Stages a delete for each row of the table that `image` lacks.
  [[nodiscard]] std::string stage_deletes(const std::string& image) const;
  /// Deletes the rows that the key cannot tell apart.
  [[nodiscard]] std::string delete_unkeyed() const;
  /// For a table with no key, where equal rows are told apart by counting: deletes those that `image` has fewer of.
  [[nodiscard]] std::string delete_surplus(const std::string& image) const;
  /// Stages those that it has more of.
  [[nodiscard]] std::string stage_shortfall(const std::string& image) const;

  // For verification, which changes nothing before it is sure. A row that no key singles out is staged as a delete
  // with `duplicate` set and its place in `error`.

  /// Stages what delete_surplus() would delete.
  [[nodiscard]] std::string stage_surplus(const std::string& image) const;
  /// Stages the rows whose key an earlier row has.
  [[nodiscard]] std::string stage_repeats() const;
  [[nodiscard]] std::string delete_by_place() const;
  /// Sets `error` of the other staged rows to the version that the table has of them.
  [[nodiscard]] std::string note_versions() const;
  /// An expression on `s` that is the same only for the same difference between the same two versions.
  [[nodiscard]] std::string sign() const;

  /// `FROM … WHERE …` for the staged rows of one kind whose key the table has.
  [[nodiscard]] std::string from_known(StagedOp op) const;
  /// The same for all inserts and updates, once they are applied.
  [[nodiscard]] std::string from_written() const;
  /// The stage's column for one of the table's, if that is written.
  [[nodiscard]] std::optional<std::string> get_staged_column(std::string_view column) const;
  [[nodiscard]] std::optional<std::vector<std::string>> get_staged_columns(
      const std::vector<std::string>& columns) const;
  /// A condition that holds if `s` has the key of `t`.
  [[nodiscard]] const std::string& same_key() const { return same_key_; }
  /// A condition that holds if `s` is not the version in `t`.
  [[nodiscard]] const std::string& content_differs() const { return content_differs_; }
  /// Key, reason and row of each staged row that has an error.
  [[nodiscard]] std::string select_refused() const;

  /// Each adds the writes for the staged rows that meet `condition`.
  void add_deletes(Writes& writes, const std::string& condition) const;
  void add_updates(Writes& writes, const std::string& condition) const;
  /// Updates as deletes followed by inserts, so that rows can trade unique values.
  void add_replacements(Writes& writes, const std::string& condition) const;
  void add_inserts(Writes& writes, const std::string& condition) const;

 private:
  [[nodiscard]] std::string numbered_rows(const std::string& image) const;

  std::string name_;
  std::string table_name_;
  /// As Table::only() gives it; an INSERT takes the bare name.
  std::string table_;
  std::string insert_into_;
  std::string own_rows_;
  bool marks_;
  bool has_mark_column_;
  /// Quoted names in the table, and the stage's for the same columns.
  std::vector<std::string> columns_;
  std::vector<std::string> staged_;
  std::vector<std::string> types_;
  std::vector<std::size_t> key_;
  /// Columns that only the target has.
  std::vector<std::string> own_columns_;
  std::string same_key_;
  /// The columns of `t` and of `s` that are compared, as a row.
  std::string table_row_;
  std::string staged_row_;
  std::string content_differs_;
  /// That, or `t` is marked as deleted.
  std::string differs_;
};

}  // namespace rowtide::postgres

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/schema.hpp"
#include "rowtide/value.hpp"
#include "sources/sqlite/database.hpp"

namespace rowtide::sqlite {

/// A row's place in its table's b-tree: the rowid, or the primary key of a table that has none.
/// As bytes, identities sort in the order in which SQLite returns the rows.
class IdentityCodec {
 public:
  IdentityCodec(const TableSchema& table, bool utf8_database);

  /// The SQL for the values that make an identity, each after `prefix`.
  [[nodiscard]] std::string columns(std::string_view prefix = "") const;
  [[nodiscard]] std::size_t width() const { return parts_.size(); }
  [[nodiscard]] std::string order(bool backwards = false) const;
  /// A condition that holds for the identity that decode() gives, for all later ones, and perhaps for some earlier.
  /// It takes the first lower_bound_width() values as parameters.
  [[nodiscard]] std::string lower_bound() const {
    return compare("", lower_bound_width(), parts_[0].descending ? "<=" : ">=");
  }
  [[nodiscard]] std::size_t lower_bound_width() const;
  /// A condition that holds for exactly the identity that decode() gives.
  [[nodiscard]] std::string equals(std::string_view prefix) const { return compare(prefix, width(), "="); }

  /// Encodes the first columns of the statement's present row.
  void encode(const Statement& statement, std::string& identity) const;
  /// Encodes the leading values of a b-tree's record. Nothing if identities are not in that tree's order.
  [[nodiscard]] std::optional<std::string> encode_stored(Row values) const;
  /// Values that compare as the row's did. They are valid until the next call. Trailing bytes are ignored.
  Row decode(std::string_view identity);

  static std::int64_t rowid(std::string_view identity);

 private:
  enum class Folding : std::uint8_t { none, lower_case, trim_spaces };

  struct Part {
    std::string column;
    std::string collate;
    Folding folding = Folding::none;
    bool descending = false;
    /// The b-tree has its text as UTF-8, and in this order.
    bool is_stored_so = true;
  };

  [[nodiscard]] std::string compare(std::string_view prefix, std::size_t width, std::string_view comparison) const;

  static void put_part(std::string& identity, const Part& part, const Value& value);

  bool is_rowid_;
  bool has_plain_key_;
  std::vector<Part> parts_;
  std::vector<Value> decoded_;
  std::deque<std::string> decoded_bytes_;
};

}  // namespace rowtide::sqlite

/// \file
/// The shape of a table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rowtide {

/// The family of a column's type.
enum class Type : std::uint8_t {
  boolean,      ///< True or false.
  integer,      ///< Up to 64 bits.
  real,         ///< Binary floating point.
  numeric,      ///< Exact decimal.
  date,         ///< A day.
  timestamp,    ///< A time with no zone.
  timestamptz,  ///< An instant.
  json,         ///< A JSON document.
  bytes,        ///< Binary data.
  text,         ///< Text.
  array,        ///< An array of Column::element, carried as PostgreSQL's text for it.
  other,        ///< Any other type, carried as its text.
};

/// Where a column, and its type, come from.
enum class ColumnOrigin : std::uint8_t {
  declared,   ///< The source declares the type.
  inferred,   ///< The type follows from the values seen so far.
  undecided,  ///< As `inferred`, but there has been no value yet, so text stands in.
  exact,      ///< The source is PostgreSQL, and every value is of Column::sql_type already.
  pinned,     ///< The configuration fixes the type.
  stamp,      ///< An added field that differs with each delivery, and so says nothing about the row.
};

/// One column of a Relation.
struct Column {
  std::string name;                              ///< Valid UTF-8.
  Type type = Type::text;                        ///< The family that its values belong to, or convert to.
  std::string sql_type;                          ///< The exact PostgreSQL type, where the family does not say enough.
  ColumnOrigin origin = ColumnOrigin::declared;  ///< Where it comes from.
  Type element = Type::other;                    ///< The family of an array's elements.
  int number = 0;  ///< Stays the same when the column is renamed; zero if the source has no such number.
  std::optional<std::string> earlier_value;  ///< As text: what the rows that are older than the column have in it.
  std::string expression;                    ///< The SQL that generates the column, whose values then do not travel.
  bool not_null = false;                     ///< The source allows no NULL in it.

  /// Compares every member.
  friend bool operator==(const Column&, const Column&) = default;
};

/// A type that a PostgreSQL user defined.
struct UserType {
  /// Which sort it is.
  enum class Kind : std::uint8_t {
    enumeration,  ///< `parts` are its labels.
    domain,       ///< The one part is its base type.
    composite,    ///< `parts` are its attributes, each a quoted name and a type.
    range,        ///< Its subtype, then the name of its multirange type if that is not the default.
    extension,    ///< The one part is the extension that has it. With no `name`, a generated column needs that.
  };

  Kind kind = Kind::enumeration;   ///< Which sort it is.
  std::string schema;              ///< Where it is.
  std::string name;                ///< Its name.
  std::vector<std::string> parts;  ///< What it is made of.

  /// Compares every member.
  friend bool operator==(const UserType&, const UserType&) = default;
};

/// A part of a partitioned table, in PostgreSQL's own words.
struct Partition {
  std::string name;        ///< Quoted and qualified.
  std::string key;         ///< What follows its PARTITION BY; empty if it is not divided further.
  std::string bound;       ///< FOR VALUES and what follows, or DEFAULT.
  std::string parent;      ///< Quoted and qualified.
  std::string parent_key;  ///< What follows the parent's PARTITION BY.

  /// Compares every member.
  friend bool operator==(const Partition&, const Partition&) = default;
};

/// A table's name and columns. Rows refer to it, so names are stored once.
struct Relation {
  std::string schema;                 ///< The schema in the source.
  std::string table;                  ///< The name in the source.
  std::vector<Column> columns;        ///< In the order of a Row's values.
  std::vector<std::size_t> key;       ///< Indexes into `columns` that identify a row; empty if there are none.
  std::uint32_t id = 0;               ///< The table's object id in PostgreSQL; zero for any other source.
  bool full_identity = false;         ///< An update or delete comes with the whole old row.
  std::vector<UserType> types;        ///< Those that the columns need, each after the ones that it needs itself.
  std::vector<Partition> partitions;  ///< At every level, where the source's catalog was read.
  std::vector<std::pair<std::string, std::string>> parents;  ///< Schema and name of the tables that it inherits from.
  bool is_sql_ascii = false;  ///< Its database does not validate text, so a value may contain any bytes.
  std::string time_zone;      ///< The IANA zone of its times that are stored without one. Empty means UTC.

  /// The index of the column with that name.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view column) const {
    for (std::size_t index = 0; index < columns.size(); ++index) {
      if (columns[index].name == column) return index;
    }
    return std::nullopt;
  }

  /// Compares every member.
  friend bool operator==(const Relation&, const Relation&) = default;
};

/// Relations never change: a table that changes shape gets a new one.
using RelationPtr = std::shared_ptr<const Relation>;

}  // namespace rowtide

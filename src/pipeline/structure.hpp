// What a source has besides its rows. Names are the source's own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rowtide/relation.hpp"

namespace rowtide {

/// A value in a schema, which the sink spells as the column's type requires.
struct Term {
  enum class Kind : std::uint8_t {
    text,
    number,
    /// `text` is hexadecimal.
    bytes,
    /// The present time in UTC. As text, it has the to_char() pattern in `text`.
    clock,
    /// An expression in PostgreSQL's own words.
    sql,
  };

  Kind kind = Kind::text;
  std::string text;
};

struct Comparison {
  std::string column;
  /// Such as `<>`, or `IS NULL` with no operand.
  std::string op;
  std::optional<Term> operand;
};

struct IndexPart {
  std::string column;
  bool descending = false;
  /// For ASCII letters only.
  bool ignores_case = false;
};

struct Index {
  std::string name;
  bool unique = false;
  std::vector<IndexPart> parts;
  /// It has the rows for which all of these hold.
  std::vector<Comparison> conditions;
  /// In place of the two above: PostgreSQL's own words, from USING on.
  std::string definition;
};

/// A primary key, or a unique, exclusion or check constraint, in PostgreSQL's own words.
struct Constraint {
  std::string name;
  std::string definition;
};

struct ForeignKey {
  /// Empty if it has none.
  std::string name;
  std::vector<std::string> columns;
  /// Only its names and id are set.
  Relation parent;
  std::vector<std::string> parent_columns;
  /// The SQL for its actions and timing, with a space in front.
  std::string options;
};

struct Sequence {
  /// Down to `options`, these are empty unless the source is PostgreSQL.
  std::string schema;
  std::string name;
  /// The constant that stands for it in a Term.
  std::string reference;
  std::string type;
  std::string options;
  bool descending = false;
  /// The furthest that it has come. Nothing if the source does not let it be read.
  std::optional<std::int64_t> value;
  /// If not, `value` is the next to be given out.
  bool value_is_used = true;
};

/// A column that draws on a sequence.
struct Counter {
  enum class Kind : std::uint8_t { identity, strict_identity, owner, user };

  std::string column;
  Kind kind = Kind::identity;
  Sequence sequence;
};

struct ColumnDefault {
  std::string column;
  Term value;
};

struct TableStructure {
  /// Only its names, id and partitions are set.
  Relation relation;
  std::vector<std::string> not_null;
  std::vector<Counter> counters;
  std::vector<ColumnDefault> defaults;
  /// The primary key comes first.
  std::vector<Constraint> constraints;
  std::vector<Index> indexes;
  std::vector<ForeignKey> foreign_keys;
};

struct Structure {
  std::vector<TableStructure> tables;
  /// Those that belong to no table.
  std::vector<Sequence> sequences;
  /// A line for the user on each index that has no place above.
  std::vector<std::string> indexes_left_out;
  /// The same for everything else.
  std::vector<std::string> left_out;
};

}  // namespace rowtide

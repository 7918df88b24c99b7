// What a feed's bytes say. A commit is a run of blocks, a block its size and a run of frames, and a frame its kind and
// content. Each commit describes its publisher and its tables, so that it can be read alone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "change/bytes.hpp"
#include "config/plan.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::feed {

enum class Frame : std::uint8_t {
  /// A Profile. It is each commit's first.
  profile,
  /// A Shape and the rest of a TableHeader. Tables are numbered as they come.
  table,
  /// A table's number and a change.
  change,
  /// The source's next transaction starts.
  boundary,
  /// The name of a table that is no longer published.
  gone,
};

/// What a worker needs of the publisher's plan, to write as a direct run would.
struct Profile {
  SourceKind source_kind = SourceKind::sqlite;
  std::string instance;
  std::string instance_column;
  std::string schema;
  bool keeps_schemas = false;
  std::string quarantine_table;
  bool copy_rows = true;

  static Profile of(const Plan& plan);
  [[nodiscard]] std::string encode() const;
  static Profile decode(std::string_view text);
};

/// A table, less the instance's column, and those of the publisher's rules for it that the target has to know.
struct Shape {
  Relation relation;
  Deletes deletes = Deletes::mirror;
  std::vector<std::string> exclude_columns;

  [[nodiscard]] std::string encode() const;
  static Shape decode(std::string_view text);
};

/// What publishers and workers call a table between them.
inline std::string name_of(const Relation& relation) { return relation.schema + '.' + relation.table; }

/// All but the relation.
void put_header(std::string& out, const TableHeader& header);
TableHeader take_header(ByteReader& reader);

}  // namespace rowtide::feed

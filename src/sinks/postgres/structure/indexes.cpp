#include <fmt/format.h>

#include <algorithm>

#include "change/text.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/structure/builder.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::string_view primary_key = "PRIMARY KEY";

constexpr const char* select_indexes = R"(
  SELECT relname, indisunique, indisprimary, substr(definition, strpos(definition, ' USING ' || quote_ident(amname) || ' (') + 1),
    CASE WHEN amname = 'btree' AND indexprs IS NULL AND indpred IS NULL THEN (
      SELECT json_agg(attname ORDER BY place) FROM unnest(indkey[:indnkeyatts - 1]) WITH ORDINALITY k(number, place), pg_attribute
      WHERE attrelid = indrelid AND attnum = number) END
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam, pg_get_indexdef(indexrelid) definition
  WHERE indisvalid AND indrelid = $1::regclass)";

struct TargetIndex {
  std::string name;
  bool unique = false;
  bool primary = false;
  std::string definition;
  /// Empty unless it is a b-tree of bare columns, and of every row.
  std::vector<std::string> columns;

  [[nodiscard]] bool serves_as(const TargetIndex& other) const {
    if (other.unique && !unique) return false;
    if (definition == other.definition) return true;
    // The server rewords an expression, so only the name tells that an earlier run made it.
    return columns == other.columns && (!columns.empty() || name == other.name);
  }
};

class IndexBuilder {
 public:
  IndexBuilder(Builder& builder, const Table& table) : builder_(builder), table_(table) {
    for (const pg::ResultRow& row : builder.session.connection.query(select_indexes, {table.sql}))
      present_.push_back({row.text(0), row.flag(1), row.flag(2), row.text(3), row.texts(4)});
  }

  void add(const Constraint& constraint) {
    const pg::Result same = builder_.session.connection.query(
        "SELECT FROM pg_constraint WHERE conrelid = $1::regclass AND (pg_get_constraintdef(oid) = $2 OR conname = $3 "
        "AND "
        "contype = 'c')",
        {table_.sql, constraint.definition, constraint.name});
    if (!same.empty()) return;
    std::string definition = constraint.definition;
    const std::string& old_key = table_.existing().primary_key_name;
    const bool clashes = definition.starts_with(primary_key) && !old_key.empty();
    // The key so far is the source's replica identity, whose index is among those that follow.
    const bool replaces = clashes && table_.created;
    if (clashes && !replaces) definition.replace(0, primary_key.size(), "UNIQUE");
    const bool keeps_name = definition.starts_with("CHECK") || (replaces && constraint.name == old_key);
    const std::string name = keeps_name ? constraint.name : builder_.claim_name(table_.schema, constraint.name);
    const std::string statement = fmt::format("ALTER TABLE {} {}ADD CONSTRAINT {} {}", table_.sql,
                                              replaces ? fmt::format("DROP CONSTRAINT {}, ", quote_name(old_key)) : "",
                                              quote_name(name), definition);
    if (builder_.run(fmt::format("{}: the constraint {}", table_.name, constraint.name), statement) && replaces)
      std::erase_if(present_, [](const TargetIndex& index) { return index.primary; });
  }

  void add(const Index& index) {
    const std::string what = fmt::format("{}: the {}index {}", table_.name, index.unique ? "unique " : "", index.name);
    TargetIndex wanted{.name = table_name(index.name), .unique = index.unique, .definition = index.definition};
    if (wanted.definition.empty() && !define(index, wanted))
      return builder_.leave_out(what, "a column is not copied, or cannot hold the value that it is compared with");
    if (std::ranges::any_of(present_, [&](const TargetIndex& other) { return other.serves_as(wanted); })) return;
    wanted.name = builder_.claim_name(table_.schema, index.name);
    if (builder_.run(what, fmt::format("CREATE {}INDEX {} ON {} {}", index.unique ? "UNIQUE " : "",
                                       quote_name(wanted.name), table_.sql, wanted.definition))) {
      present_.push_back(std::move(wanted));
    }
  }

 private:
  bool define(const Index& index, TargetIndex& wanted) const {
    std::vector<std::string> parts;
    bool is_bare = index.conditions.empty();
    for (const IndexPart& part : index.parts) {
      const TargetColumn* column = copied_column(table_, part.column);
      if (column == nullptr) return false;
      const bool folds = part.ignores_case && family_of(column->type_id) == Type::text;
      const std::string name = quote_name(column->name);
      parts.push_back((folds ? fmt::format("lower({} COLLATE \"C\")", name) : name) + (part.descending ? " DESC" : ""));
      wanted.columns.push_back(column->name);
      is_bare = is_bare && !folds;
    }
    if (!is_bare) wanted.columns.clear();
    wanted.definition = fmt::format("({})", fmt::join(parts, ", "));
    for (const Comparison& condition : index.conditions) {
      const TargetColumn* column = copied_column(table_, condition.column);
      if (column == nullptr) return false;
      wanted.definition += fmt::format(" {} {} {}", &condition == &index.conditions.front() ? "WHERE" : "AND",
                                       quote_name(column->name), condition.op);
      if (!condition.operand) continue;
      const auto operand = spell(*condition.operand, table_, *column);
      if (!operand) return false;
      wanted.definition += ' ' + *operand;
    }
    return true;
  }

  Builder& builder_;
  const Table& table_;
  std::vector<TargetIndex> present_;
};

}  // namespace

void build_indexes(Builder& builder, const Table& table, const TableStructure& wanted, Indexes which) {
  IndexBuilder indexes(builder, table);
  if (which == Indexes::all) {
    for (const Constraint& constraint : wanted.constraints) indexes.add(constraint);
  }
  for (const Index& index : wanted.indexes) {
    if (which == Indexes::all || !index.unique) indexes.add(index);
  }
}

}  // namespace rowtide::postgres

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "change/text.hpp"
#include "sinks/postgres/names.hpp"
#include "sinks/postgres/structure/builder.hpp"

namespace rowtide::postgres {
namespace {

using pg::quote_literal;

// The columns that fill themselves in, each with the sequence that it draws on, if any.
constexpr const char* select_filled = R"(
  SELECT attname, coalesce(
    (SELECT min(refobjid)::regclass::text FROM pg_attrdef a JOIN pg_depend ON classid = a.tableoid AND objid = a.oid
       JOIN pg_sequence ON seqrelid = refobjid WHERE adrelid = attrelid AND adnum = attnum),
    pg_get_serial_sequence(attrelid::regclass::text, attname))
  FROM pg_attribute WHERE attrelid = $1::regclass AND (atthasdef OR attidentity <> ''))";

std::string alter_column(const Table& table, const TargetColumn& column) {
  return fmt::format("ALTER TABLE {} ALTER {}", table.sql, quote_name(column.name));
}

/// Moves a sequence on to a value that is in use, unless it is past that.
void cover(Sequence& sequence, std::int64_t used) {
  if (sequence.value && (sequence.descending ? used > *sequence.value : used < *sequence.value)) return;
  sequence.value = used;
  sequence.value_is_used = true;
}

class Filler {
 public:
  explicit Filler(Builder& builder) : builder_(builder), connection_(builder.session.connection) {}

  void add(const Sequence& sequence) { advance(provide(sequence), sequence); }

  void add(const Table& table, const TableStructure& wanted) {
    filled_.clear();
    for (const pg::ResultRow& row : connection_.query(select_filled, {table.sql})) filled_[row.text(0)] = row.text(1);
    for (const Counter& counter : wanted.counters) add(table, counter);
    // The key may be one that the source does not declare, such as _rowid.
    if (!table.is_replica() && table.claim && table.claim->key.size() == 1) {
      const std::string& key = table.claim->key.front();
      const auto is_key = [&](const Counter& counter) { return table.get_column_name(counter.column) == key; };
      if (std::ranges::none_of(wanted.counters, is_key)) add(table, Counter{.column = key});
    }
    for (const ColumnDefault& item : wanted.defaults) add(table, item);
  }

 private:
  void add(const Table& table, const Counter& counter) {
    const TargetColumn* column = copied_column(table, counter.column);
    if (column == nullptr) return;
    const std::string what = fmt::format("{}: the sequence of {}", table.name, column->name);
    const bool is_integer = family_of(column->type_id) == Type::integer;
    Sequence sequence = counter.sequence;
    if (is_integer) {
      const pg::Result furthest = connection_.execute(fmt::format(
          "SELECT {}({}) FROM {}", sequence.descending ? "min" : "max", quote_name(column->name), table.sql));
      if (!furthest.front().is_null(0)) cover(sequence, furthest.front().integer(0));
    }
    if (const auto own = filled_.find(column->name); own != filled_.end()) {
      if (!own->second.empty()) advance(own->second, sequence);
    } else if (counter.kind == Counter::Kind::owner || counter.kind == Counter::Kind::user) {
      const std::string name = provide(sequence);
      if (counter.kind == Counter::Kind::owner)
        builder_.run(what, fmt::format("ALTER SEQUENCE {} OWNED BY {}.{}", name, table.sql, quote_name(column->name)));
      advance(name, sequence);
    } else if (is_integer) {
      add_identity(what, table, *column, counter.kind, sequence);
    }
  }

  void add_identity(const std::string& what, const Table& table, const TargetColumn& column, Counter::Kind kind,
                    const Sequence& sequence) {
    const std::string statement = fmt::format("{} ADD GENERATED {} AS IDENTITY{}", alter_column(table, column),
                                              kind == Counter::Kind::identity ? "BY DEFAULT" : "ALWAYS",
                                              sequence.options.empty() ? "" : " (" + sequence.options + ')');
    if (!builder_.run(what, statement)) return;
    filled_.emplace(column.name, "");
    set(what, fmt::format("pg_get_serial_sequence({}, {})", quote_literal(table.sql), quote_literal(column.name)),
        sequence);
  }

  void add(const Table& table, const ColumnDefault& item) {
    const TargetColumn* column = copied_column(table, item.column);
    if (column == nullptr || filled_.contains(column->name)) return;
    const std::string what = fmt::format("{}: the default of {}", table.name, column->name);
    std::optional<std::string> value = spell(item.value, table, *column);
    if (!value) return builder_.leave_out(what, fmt::format("'{}' is no {}", item.value.text, column->sql_type));
    for (const auto& [reference, name] : provided_) {
      if (const auto at = value->find(reference); at != std::string::npos)
        value->replace(at, reference.size(), quote_literal(name) + "::regclass");
    }
    builder_.run(what, fmt::format("{} SET DEFAULT {}", alter_column(table, *column), *value));
  }

  [[nodiscard]] bool exists(const std::string& sequence) {
    return !connection_.query("SELECT FROM pg_sequence WHERE seqrelid = to_regclass($1)", {sequence}).empty();
  }

  /// Returns its quoted name in the target.
  std::string provide(const Sequence& sequence) {
    const std::string& schema = builder_.session.plan.keeps_schemas ? sequence.schema : builder_.session.plan.schema;
    const std::string name = qualified(schema, sequence.name);
    if (!provided_.emplace(sequence.reference, name).second || exists(name)) return name;
    const std::string what = "the sequence " + name;
    if (const auto statement = builder_.session.create_schema_statement(schema)) builder_.run(what, *statement);
    builder_.run(what, fmt::format("CREATE SEQUENCE {} AS {} {}", name, sequence.type, sequence.options));
    return name;
  }

  /// Never moves it back.
  void advance(const std::string& name, Sequence sequence) {
    if (exists(name)) {
      const pg::Result state = connection_.execute("SELECT last_value, is_called FROM " + name);
      const std::int64_t reached = state.front().integer(0);
      if (!sequence.value || (sequence.descending ? reached < *sequence.value : reached > *sequence.value)) return;
      if (reached == *sequence.value && (state.front().flag(1) || !sequence.value_is_used)) return;
    }
    set("the sequence " + name, quote_literal(name), sequence);
  }

  void set(const std::string& what, const std::string& regclass, const Sequence& sequence) {
    // One with no options starts at 1.
    if (!sequence.value || (sequence.options.empty() && *sequence.value < 1)) return;
    builder_.run(what, fmt::format("SELECT setval({}, {}{})", regclass, *sequence.value,
                                   sequence.value_is_used ? "" : ", false"));
  }

  Builder& builder_;
  pg::Connection& connection_;
  /// The result of select_filled for the table in hand.
  std::map<std::string, std::string> filled_;
  /// By Sequence::reference, the name in the target.
  std::map<std::string, std::string> provided_;
};

}  // namespace

void build_not_null(Builder& builder, const Table& table, const TableStructure& wanted) {
  for (const std::string& name : wanted.not_null) {
    const TargetColumn* column = copied_column(table, name);
    if (column == nullptr || column->not_null) continue;
    builder.run(fmt::format("{}: NOT NULL on {}", table.name, name), alter_column(table, *column) + " SET NOT NULL");
  }
}

void build_sequences_and_defaults(Builder& builder, const Structure& structure) {
  Filler filler(builder);
  for (const Sequence& sequence : structure.sequences) filler.add(sequence);
  for (const TableStructure& wanted : structure.tables) {
    if (const auto table = builder.find(wanted.relation)) filler.add(*table, wanted);
  }
}

}  // namespace rowtide::postgres

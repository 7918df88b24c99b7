#include "sinks/postgres/user_types.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/text.hpp"
#include "sinks/postgres/names.hpp"

namespace rowtide::postgres {
namespace {

using Statements = std::vector<std::string>;
using Kind = UserType::Kind;

std::string create_statement(const UserType& type, const std::string& name) {
  std::vector<std::string> labels;
  switch (type.kind) {
    case Kind::enumeration:
      std::ranges::transform(type.parts, std::back_inserter(labels), pg::quote_literal);
      return fmt::format("CREATE TYPE {} AS ENUM ({})", name, fmt::join(labels, ", "));
    case Kind::domain: return fmt::format("CREATE DOMAIN {} AS {}", name, type.parts.at(0));
    case Kind::composite: return fmt::format("CREATE TYPE {} AS ({})", name, fmt::join(type.parts, ", "));
    case Kind::range:
      return fmt::format("CREATE TYPE {} AS RANGE (SUBTYPE = {}{})", name, type.parts.at(0),
                         type.parts.size() > 1 ? ", MULTIRANGE_TYPE_NAME = " + type.parts[1] : "");
    default:
      return fmt::format("CREATE EXTENSION IF NOT EXISTS {} SCHEMA {} CASCADE", quote_name(type.parts.at(0)),
                         quote_name(type.schema));
  }
}

/// From the last, so that each can be put before one that is there.
void add_labels(const UserType& type, const std::string& name, const std::vector<std::string>& present,
                Statements& statements) {
  for (auto label = type.parts.rbegin(); label != type.parts.rend(); ++label) {
    if (std::ranges::contains(present, *label)) continue;
    statements.push_back(
        fmt::format("ALTER TYPE {} ADD VALUE IF NOT EXISTS {}{}", name, pg::quote_literal(*label),
                    label == type.parts.rbegin() ? "" : " BEFORE " + pg::quote_literal(*std::prev(label))));
  }
}

/// A composite value's text goes by position, so the attributes must be the same from the first that differs.
void align_attributes(const UserType& type, const std::string& name, const std::vector<std::string>& present,
                      Statements& statements) {
  const auto is_named = [](const std::string& part, const std::string& attribute) {
    return part.starts_with(attribute + ' ');
  };
  const auto [wanted, surplus] = std::ranges::mismatch(type.parts, present, is_named);
  for (auto at = surplus; at != present.end(); ++at)
    statements.push_back(fmt::format("ALTER TYPE {} DROP ATTRIBUTE {}", name, *at));
  for (auto at = wanted; at != type.parts.end(); ++at)
    statements.push_back(fmt::format("ALTER TYPE {} ADD ATTRIBUTE {}", name, *at));
}

/// The labels and the attributes of the type in the target. Empty if it, or its extension, does not exist.
pg::Result read_type(pg::Connection& connection, const UserType& type) {
  if (type.name.empty()) return connection.query("SELECT FROM pg_extension WHERE extname = $1", {type.parts.at(0)});
  return connection.query(R"(
    SELECT (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
      (SELECT json_agg(quote_ident(attname) ORDER BY attnum) FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped)
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE nspname = $1 AND typname = $2)",
                          {type.schema, type.name});
}

// Each column of the enum $1 or of its array: the table, the column, `[]` for an array, and the default.
constexpr const char* select_enum_columns = R"(
  SELECT attrelid::regclass, quote_ident(attname), CASE atttypid WHEN typarray THEN '[]' END, pg_get_expr(adbin, adrelid)
  FROM pg_type t JOIN pg_attribute ON atttypid IN (t.oid, typarray) JOIN pg_class c ON c.oid = attrelid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE t.oid = $1::regtype AND relkind IN ('r', 'p') AND attinhcount = 0 AND NOT attisdropped)";

}  // namespace

std::optional<UserType> find_reordered_enum(pg::Connection& connection, const Table& table) {
  for (const UserType& type : table.relation->types) {
    if (type.kind != Kind::enumeration) continue;
    for (const pg::ResultRow& row : read_type(connection, type)) {
      std::vector<std::ptrdiff_t> source_indexes;
      for (const std::string& label : row.texts(0)) {
        if (const auto found = std::ranges::find(type.parts, label); found != type.parts.end())
          source_indexes.push_back(found - type.parts.begin());
      }
      if (!std::ranges::is_sorted(source_indexes)) return type;
    }
  }
  return std::nullopt;
}

void replace_enum(pg::Connection& connection, UserType type) {
  const std::string name = qualified(type.schema, type.name);
  connection.execute("BEGIN");
  lock_for_ddl(connection);
  const pg::Result columns = connection.query(select_enum_columns, {name});
  for (const pg::ResultRow& column : columns) {
    const std::string value = column.is_null(2) ? column.text(1) : fmt::format("unnest({})", column.text(1));
    for (const pg::ResultRow& row :
         connection.execute(fmt::format("SELECT DISTINCT {} FROM {}", value, column.text(0)))) {
      if (!row.is_null(0) && !std::ranges::contains(type.parts, row.text(0))) type.parts.push_back(row.text(0));
    }
  }
  const std::string old_name = "rowtide_replaced_type";
  connection.execute(fmt::format("ALTER TYPE {} RENAME TO {}; {}", name, old_name, create_statement(type, name)));
  for (const pg::ResultRow& column : columns) {
    const std::string alter = fmt::format("ALTER TABLE {} ALTER {}", column.text(0), column.text(1));
    connection.execute(fmt::format("{0} DROP DEFAULT; {0} TYPE {1}{2} USING {3}::text::{1}{2}", alter, name,
                                   column.text(2), column.text(1)));
    // The default may be a label that the source has removed.
    if (!column.is_null(3)) connection.attempt([&] { connection.execute(alter + " SET DEFAULT " + column.text(3)); });
  }
  connection.execute(fmt::format("DROP TYPE {}; COMMIT", qualified(type.schema, old_name)));
}

Statements prerequisites(pg::Connection& connection, const Table& table) {
  Statements statements;
  const auto provide_schema = [&](const std::string& schema) {
    const std::string statement = "CREATE SCHEMA IF NOT EXISTS " + quote_name(schema);
    if (!std::ranges::contains(statements, statement) &&
        connection.query("SELECT FROM pg_namespace WHERE nspname = $1", {schema}).empty())
      statements.push_back(statement);
  };
  provide_schema(table.schema);
  for (const UserType& type : table.relation->types) {
    const std::string name = qualified(type.schema, type.name);
    const pg::Result found = read_type(connection, type);
    if (found.empty()) {
      provide_schema(type.schema);
      statements.push_back(create_statement(type, name));
    } else if (type.kind == Kind::enumeration) {
      add_labels(type, name, found.front().texts(0), statements);
    } else if (type.kind == Kind::composite) {
      align_attributes(type, name, found.front().texts(1), statements);
    }
  }
  return statements;
}

}  // namespace rowtide::postgres

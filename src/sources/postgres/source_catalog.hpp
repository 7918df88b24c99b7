#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "pg/connection.hpp"
#include "sources/postgres/source_table.hpp"

namespace rowtide::pgsource {

/// A connection on which every name of a type comes with its schema, and no row is hidden or out of order.
pg::Connection connect(const Plan& plan);

/// The tables that the plan selects, as the connection's open transaction sees them.
SourceTables read_tables(pg::Connection& connection, const Plan& plan, const std::string& publication);

/// Differs whenever read_tables() might.
std::string catalog_fingerprint(pg::Connection& connection);
/// The same for the labels and attributes of types alone, which costs far less.
std::string types_fingerprint(pg::Connection& connection);

/// Whether the table's file has no page, and so no row version, committed or not.
bool is_heap_empty(pg::Connection& connection, Oid table);

/// Those of `names` that a column of any table has, whether or not the table is selected.
std::set<std::string> find_column_names(pg::Connection& connection, const std::vector<std::string>& names);

/// A look-up that remembers its answers. It must not outlive the connection.
pgoutput::TypeLookup type_lookup(pg::Connection& connection);

}  // namespace rowtide::pgsource

// Whether catalog entries still fit a database. Added columns are not drift.
#pragma once

#include <map>
#include <string>

#include "catalog/catalog.hpp"
#include "catalog/finding.hpp"
#include "catalog/schema.hpp"

namespace rowtide {

/// `cursor_has_unit` says that the configuration turns a numeric cursor into an instant.
void find_drift(const TableSchema& table, const TableEntry& entry, const Schema& schema, bool cursor_has_unit,
                Findings& findings);

/// Holds a catalog against the recorded schemas of an application's releases, by name. All that it finds are errors.
Findings check_catalog(const Catalog& catalog, const std::map<std::string, Schema>& records);

}  // namespace rowtide

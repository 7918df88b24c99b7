#pragma once

#include <vector>

#include "pipeline/scan.hpp"

namespace rowtide::pgsource {

/// One for each selected table.
std::vector<TableScan> scan_tables(const Plan& plan);

}  // namespace rowtide::pgsource

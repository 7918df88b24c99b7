#pragma once

#include <vector>

#include "pipeline/scan.hpp"

namespace rowtide::sqlite {

/// One for each selected table. Their types are only the declared ones.
std::vector<TableScan> scan_tables(const Plan& plan, const DeliveredKey& delivered_key);

}  // namespace rowtide::sqlite

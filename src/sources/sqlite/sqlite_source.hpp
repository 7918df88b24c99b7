#pragma once

#include <memory>

#include "catalog/schema.hpp"
#include "config/plan.hpp"
#include "observe/metrics.hpp"
#include "pipeline/source.hpp"

namespace rowtide::sqlite {

/// Throws unless `plan.source` is a readable SQLite database.
std::unique_ptr<Source> make_source(const Plan& plan, Metrics& metrics);

std::string identity_of(const std::string& address);
Schema read_schema(const std::string& address);

}  // namespace rowtide::sqlite

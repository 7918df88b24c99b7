#pragma once

#include <memory>

#include "config/plan.hpp"
#include "events/outlet.hpp"

namespace rowtide::kafka {

/// A topic for each table, with the primary key as the record's key.
std::unique_ptr<events::Outlet> make_outlet(const Plan& plan);

}  // namespace rowtide::kafka

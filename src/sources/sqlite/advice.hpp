// What a look at a database suggests for its configuration.
#pragma once

#include <map>
#include <string>

#include "catalog/finding.hpp"
#include "config/plan.hpp"

namespace rowtide::sqlite {

/// By column: the `types` entry that would turn a time stored as a number into an instant.
using UnitGuesses = std::map<std::string, std::string>;

/// By table, for those that have such columns.
std::map<std::string, UnitGuesses> guess_time_units(const Plan& plan);

/// Notes on the journal mode and on those columns.
Findings advise(const Plan& plan);

}  // namespace rowtide::sqlite

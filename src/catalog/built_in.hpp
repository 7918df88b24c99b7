#pragma once

#include <string_view>
#include <vector>

namespace rowtide {

/// The text of each file in catalogs/. The build generates the definition.
std::vector<std::string_view> built_in_catalog_texts();

}  // namespace rowtide

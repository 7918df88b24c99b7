// A database's schema as a YAML file, to hold catalogs against.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "catalog/schema.hpp"

namespace rowtide {

std::string write_record(const Schema& schema);
Schema read_record(const std::filesystem::path& file);
/// Each file, and each .yaml file of each folder, by its name.
std::map<std::string, Schema> read_records(const std::vector<std::filesystem::path>& paths);

}  // namespace rowtide

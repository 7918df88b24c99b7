// JSON lines: each record on a line of its own.
#pragma once

#include <filesystem>
#include <memory>

#include "events/outlet.hpp"

namespace rowtide::jsonl {

std::unique_ptr<events::Outlet> make_file_outlet(const std::filesystem::path& path);
std::unique_ptr<events::Outlet> make_stdout_outlet();

}  // namespace rowtide::jsonl

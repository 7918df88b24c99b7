#pragma once

#include <fmt/core.h>

#include <utility>

#include "rowtide/error.hpp"

namespace rowtide {

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rowtide

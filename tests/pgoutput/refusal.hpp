#pragma once

#include <gmock/gmock.h>

#include <string>

#include "rowtide/error.hpp"

namespace rowtide::test {

/// Matches a callable that throws an Error of that kind, with `words` in its message.
inline auto refuses(const std::string& words = "", ErrorKind kind = ErrorKind::malformed) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, kind),
                                               testing::Property(&Error::what, testing::HasSubstr(words))));
}

}  // namespace rowtide::test

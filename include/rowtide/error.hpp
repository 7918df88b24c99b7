/// \file
/// The one exception type that rowtide throws.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace rowtide {

/// What a caller can do about an error.
enum class ErrorKind : std::uint8_t {
  usage,      ///< An argument or the configuration is wrong.
  transient,  ///< The same work may succeed after a pause.
  stale,      ///< Something changed underfoot: look at both sides again, then retry.
  malformed,  ///< Input breaks its format or protocol.
  failed,     ///< Somebody has to act first.
};

/// A failure. Its message names the cause and, where there is one, the next step.
class Error : public std::runtime_error {
 public:
  /// Makes an error of the given kind.
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  /// What a caller can do about it.
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace rowtide

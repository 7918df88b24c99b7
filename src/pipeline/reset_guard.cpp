#include "pipeline/reset_guard.hpp"

#include "change/fail.hpp"
#include "observe/log.hpp"

namespace rowtide {

void guard_against_reset(const Plan& plan, std::uint64_t lost, std::uint64_t copied) {
  if (lost * 2 <= copied || plan.accept_reset) return;
  fail(ErrorKind::failed,
       "the source file was replaced or restored, and following it would delete or overwrite {} of the {} copied. "
       "If that is what you want, run again with --accept-reset; if not, put the right file back",
       lost, log::count(copied, "row"));
}

}  // namespace rowtide

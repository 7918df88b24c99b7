#pragma once

#include "cli/commands.hpp"

namespace rowtide::cli {

/// Turns SIGINT and SIGTERM into a request to stop. Must be called before any thread starts.
///
/// If the work has not unwound a few seconds later, say because a server hangs, the process ends with `status`. That
/// is safe: every step is made to survive a kill.
void stop_on_signals(Exit status);

}  // namespace rowtide::cli

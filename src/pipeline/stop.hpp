// The process-wide request to stop.
#pragma once

#include <chrono>
#include <exception>

namespace rowtide {

/// Unwinds the work in hand once a stop is requested.
struct Stopped : std::exception {};

void request_stop();
bool stop_requested();
void throw_if_stopped();
/// Sleeps, or throws Stopped as soon as that is requested.
void pause_for(std::chrono::nanoseconds duration);

}  // namespace rowtide

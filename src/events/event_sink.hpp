#pragma once

#include <memory>
#include <string_view>

#include "config/plan.hpp"
#include "events/outlet.hpp"
#include "observe/metrics.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::events {

/// The sink of every event target. Its position is in the state folder.
class EventSink : public Sink {
 public:
  /// What follows does not go on from what the target has, and repeats no id of that.
  virtual void start_over() = 0;
  /// As define(), for an image whose events are those of a first copy.
  virtual void define_copy(const TableHeader& header) = 0;
  /// Makes the bytes a part of the open commit. The outlet gets them only once that is stored, and the very same
  /// again after a crash.
  virtual void enclose(std::string_view bytes) = 0;
};

std::unique_ptr<EventSink> make_sink(const Plan& plan, std::unique_ptr<Outlet> outlet, Metrics& metrics);

}  // namespace rowtide::events

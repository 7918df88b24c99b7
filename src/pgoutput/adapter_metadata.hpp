#pragma once

#include <memory>

#include "rowtide/change_event.hpp"

namespace rowtide::pgoutput {

/// The facts that pgoutput gives about events and envelopes, and those of `builder`, which may be empty.
std::shared_ptr<const MetadataSource> metadata_source(MetadataBuilder builder);

}  // namespace rowtide::pgoutput

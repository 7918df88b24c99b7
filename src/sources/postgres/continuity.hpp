// Whether the stream holds every change to a table between two reads of the catalog.
//
// A table is continuous only if its catalog versions are unchanged, or if a rule here proves the difference harmless.
// Each function returns the reason why the table needs a resync, or empty text if it does not.
#pragma once

#include <functional>
#include <string_view>

#include "config/rules.hpp"
#include "pipeline/sink.hpp"
#include "sources/postgres/source_table.hpp"

namespace rowtide::pgsource {

/// As is_heap_empty().
using EmptinessCheck = std::function<bool(Oid table)>;

/// Rows may have changed without a message in the stream.
std::string_view find_stream_gap(const SourceTable& before, const SourceTable& after, const EmptinessCheck& is_empty);

/// The rows that the sink already has do not match the new schema.
std::string_view find_schema_conflict(const SourceTable& before, const SourceTable& after, const TableRules& rules,
                                      SinkTraits sink);

/// Whether every change to `leaf`, which only `after` has, was streamed from its creation on.
bool is_streamed_since_creation(const SourceTable& before, const SourceTable& after, const Leaf& leaf);

}  // namespace rowtide::pgsource

// `session_replication_role = replica` suppresses a table's triggers, and with them the checks of its foreign keys.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/postgres/stage.hpp"

namespace rowtide::postgres {

/// The condition that a row of the parent table is the one that a row of the child table references, by their aliases.
std::string format_match(const TargetForeignKey& key, std::string_view parent, std::string_view child);
/// Null if no member of `group` is of that table.
Stage* find_stage(std::span<Stage* const> group, std::int64_t oid);

/// PL/pgSQL that raises foreign_key_violation if the staged deletes that meet `condition` would cascade to a row that
/// still references its parent in the source. It runs before them, and needs a text variable `violation`.
std::string format_cascade_check(const TargetForeignKey& key, Stage& parent, const Stage* child,
                                 std::string_view condition);

/// PL/pgSQL that raises foreign_key_violation if applying the staged rows that meet `condition` has violated `key`.
/// It needs a text variable `violation`.
std::string format_foreign_key_check(const TargetForeignKey& key, Stage& stage, std::string_view condition);

}  // namespace rowtide::postgres

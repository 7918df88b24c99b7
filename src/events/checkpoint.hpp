#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "config/plan.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::events {

inline TableName name_of(const Relation& relation) { return {relation.schema, relation.table}; }
/// What metrics and `status` call the table: its name, after its schema unless that is the usual one.
std::string label(const Plan& plan, const TableName& name);

/// Its name in the state folder.
constexpr const char* checkpoint_file = "checkpoint";

/// All that an event sink remembers, since it cannot read its target back.
struct Checkpoint {
  Position position;
  /// Where the outlet was at that position, less what is in the outbox.
  std::string outlet_mark;
  /// The bytes in the outbox that may not have been sent.
  std::uint64_t outbox_size = 0;
  /// Drawn at random, so that a source with no log repeats no event id when it starts over.
  std::uint64_t history = 0;
  /// The id of the last transaction of such a source.
  std::uint64_t transactions = 0;
  /// The target had events before this history began.
  bool follows_unknown = false;
  /// A table that is not here needs everything.
  std::map<TableName, Need> tables;

  static Checkpoint fresh();
  /// Nothing if the file is damaged.
  static std::optional<Checkpoint> read(const std::filesystem::path& path);
  /// Replaces the file in one step.
  void write(const std::filesystem::path& path, Durability durability) const;
};

}  // namespace rowtide::events

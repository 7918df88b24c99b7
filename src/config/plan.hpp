#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/broker.hpp"
#include "config/rules.hpp"

namespace rowtide {

using Duration = std::chrono::nanoseconds;

enum class SourceKind : std::uint8_t { sqlite, postgres, stream };

enum class EventFormat : std::uint8_t { event, transaction, debezium, none };
constexpr std::array<std::string_view, 4> event_format_names{"event", "transaction", "debezium", "none"};

/// Everything that a run is asked to do: flags, configuration and catalog, merged and checked.
struct Plan {
  /// Either may hold a password.
  std::string source;
  std::string target = "-";
  SourceKind source_kind = SourceKind::sqlite;
  /// For an end that is a broker.
  Properties source_properties;
  Properties target_properties;
  /// Of a stream that the run creates.
  int replicas = 1;
  /// The run only copies, and so sets up nothing in the source.
  bool backfill = false;
  /// It goes on once it has caught up.
  bool follows = false;

  std::string name;
  std::string schema = "public";
  /// Tables from PostgreSQL, or from a stream, go to the schemas that they come with, as the user has named none.
  bool keeps_schemas = false;
  /// Empty unless several sources share the target's tables.
  std::string instance;
  std::string instance_column = "_instance";
  /// A table in `schema`. Empty means `rowtide.quarantine`.
  std::string quarantine_table;
  /// Each start offers the rows in quarantine to the target again, which takes an image of their tables.
  bool retries_quarantine = true;
  std::string metrics_prefix = "rowtide";
  /// Empty means the user's state folder.
  std::filesystem::path state_dir;

  /// The least pause between passes.
  Duration interval{};
  Duration overlap = std::chrono::seconds{30};
  std::optional<Duration> audit = std::chrono::seconds{10};
  /// Pages are hashed in the background, to check what the log says of them.
  bool background_scan = true;
  std::string wake_socket;

  bool adopt = false;
  bool accept_reset = false;
  /// Start over with a fresh copy, where what was delivered can no longer be continued.
  bool recopy = false;
  /// Nothing of the run outlasts it: its state folder is temporary, and so is its replication slot.
  bool ephemeral = false;
  EventFormat format = EventFormat::event;

  /// For a PostgreSQL source. Empty ones are rowtide's own.
  std::string slot;
  std::string publication;
  bool copy_rows = true;

  /// Empty if no catalog applies.
  std::string catalog_name;
  /// Tables that the user named, which the source should therefore have.
  std::vector<std::string> named_tables;
  /// Only `--tables` are copied, so a table that is not listed is no surprise.
  bool selected_by_flag = false;
  std::map<std::string, TableRules, std::less<>> tables;
  TableRules other_tables;

  [[nodiscard]] std::string quarantine_name() const {
    return quarantine_table.empty() ? "rowtide.quarantine" : schema + '.' + quarantine_table;
  }

  [[nodiscard]] const TableRules& rules(std::string_view table) const {
    const auto found = tables.find(table);
    return found == tables.end() ? other_tables : found->second;
  }

  /// A PostgreSQL table goes by `schema.table`, or else by its name alone.
  [[nodiscard]] const TableRules& rules_of(const Relation& relation) const {
    const auto found = relation.id != 0 ? tables.find(relation.schema + '.' + relation.table) : tables.end();
    return found == tables.end() ? rules(relation.table) : found->second;
  }
};

}  // namespace rowtide

#include "sources/postgres/slot.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "change/fail.hpp"
#include "change/hash.hpp"
#include "change/text.hpp"
#include "pipeline/stop.hpp"

namespace rowtide::pgsource {
namespace {

using namespace std::chrono_literals;

constexpr const char* own_pattern = "^rowtide_[0-9a-f]{16}$";

std::vector<Slot> list_slots(pg::Connection& connection, const std::string& condition) {
  std::vector<Slot> slots;
  for (const pg::ResultRow& row : connection.execute(
           "SELECT slot_name, confirmed_flush_lsn, active, wal_status = 'lost', pg_current_wal_lsn() - restart_lsn, "
           "to_json(s) ->> 'two_phase' = 'true' FROM pg_replication_slots s WHERE database = current_database() AND " +
           condition + " ORDER BY 1")) {
    slots.push_back({row.text(0), row.lsn(1), row.flag(2), row.flag(3), row.count(4), row.flag(5)});
  }
  return slots;
}

}  // namespace

std::string own_name(const Plan& plan, const std::filesystem::path& state_folder) {
  const std::string name = state_folder.filename();
  if (plan.ephemeral)
    return fmt::format("rowtide_temporary_{:x}", stable_hash(name, static_cast<std::uint64_t>(::getpid())));
  // A state folder in the temporary folder has a prefix.
  return "rowtide_" + name.substr(name.rfind('-') + 1);
}

std::vector<std::string> own_names(pg::Connection& connection) {
  return connection
      .query(
          "SELECT json_agg(name) FROM (SELECT slot_name FROM pg_replication_slots WHERE database = current_database() "
          "UNION SELECT pubname FROM pg_publication) made(name) WHERE name ~ $1",
          {own_pattern})
      .front()
      .texts(0);
}

std::optional<Slot> find_slot(pg::Connection& connection, const std::string& name) {
  const std::vector<Slot> slots = list_slots(connection, "slot_name = " + pg::quote_literal(name));
  return slots.empty() ? std::nullopt : std::optional{slots.front()};
}

std::vector<Slot> own_slots(pg::Connection& connection) {
  return list_slots(connection, "slot_name ~ " + pg::quote_literal(own_pattern));
}

std::optional<Slot> find_idle_slot(pg::Connection& connection, const std::string& name) {
  for (const auto deadline = std::chrono::steady_clock::now() + 3s;; pause_for(20ms)) {
    auto slot = find_slot(connection, name);
    if (!slot || !slot->active) return slot;
    if (std::chrono::steady_clock::now() > deadline) {
      fail(ErrorKind::transient, "the replication slot {} is in use. Stop the program that reads it first", name);
    }
  }
}

void drop_orphaned_publications(pg::Connection& connection) {
  // A live run holds the advisory lock from before it makes its publication.
  for (const pg::ResultRow& row :
       connection.execute("SELECT pubname FROM pg_publication WHERE CASE WHEN pubname ~ '^rowtide_temporary_' AND "
                          "pg_has_role(pubowner, 'USAGE') "
                          "THEN pg_try_advisory_xact_lock(hashtextextended(pubname, 0)) END")) {
    connection.execute("DROP PUBLICATION IF EXISTS " + quote_name(row.text(0)));
  }
}

std::vector<std::string> drop_own(pg::Connection& connection, const std::string& name) {
  std::vector<std::string> dropped;
  if (find_idle_slot(connection, name)) {
    connection.query("SELECT pg_drop_replication_slot($1)", {name});
    dropped.push_back("dropped the replication slot " + name);
  }
  if (!connection.query("SELECT FROM pg_publication WHERE pubname = $1", {name}).empty()) {
    connection.execute("DROP PUBLICATION " + quote_name(name));
    dropped.push_back("dropped the publication " + name);
  }
  return dropped;
}

Lsn end_of_log(pg::Connection& connection) {
  const pg::Result log = connection.execute("SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn()");
  // Only what is flushed is sent, and only a commit is sure to be flushed. This one changes nothing.
  if (log.front().lsn(0) > log.front().lsn(1)) connection.execute("SELECT pg_current_xact_id()");
  return log.front().lsn(0);
}

bool has_writes(pg::Connection& connection, const std::string& slot, const std::string& publication, Lsn since) {
  // Open transactions come first, so that one which commits in between is not missed.
  const pg::Result open = connection.query(R"(
    SELECT FROM pg_locks JOIN pg_database d ON d.oid = database JOIN pg_class c ON c.oid = relation
      JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_publication_tables ON schemaname = nspname AND tablename = relname
    WHERE datname = current_database() AND mode = 'RowExclusiveLock' AND pubname = $1)",
                                           {publication});
  if (!open.empty()) return true;
  end_of_log(connection);
  find_idle_slot(connection, slot);
  const pg::Result committed = connection.query(R"(
    SELECT FROM pg_logical_slot_peek_binary_changes($1, NULL, NULL, 'proto_version', '1', 'publication_names', $2)
    GROUP BY xid::text HAVING max(lsn) > $3 AND bool_or(chr(get_byte(data, 0)) IN ('I', 'U', 'D', 'T')) LIMIT 1)",
                                                {slot, quote_name(publication), to_string(since)});
  return !committed.empty();
}

}  // namespace rowtide::pgsource

#include "sinks/postgres/guards.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"

namespace rowtide::postgres {

bool belongs_to_others(Session& session, const Table& table) {
  if (!table.target || table.is_ours() || table.left_its_root) return false;
  if (!table.rivals.empty()) return true;
  const bool shared_by_instance = table.is_shared() && table.target->find(session.plan.instance_column) != nullptr;
  return !shared_by_instance && session.has_rows(table, "true");
}

void weigh_adoption(Session& session, std::span<Stage* const> stages, Stakes& stakes) {
  std::vector<std::string>& effects = stakes.adoptions;
  for (Stage* stage : stages) {
    const Table& table = stage->table();
    const Stage::Counts& counts = stage->counts();
    effects.push_back(
        fmt::format("{}{}: {} inserted, {} updated, {} deleted", table.name,
                    table.rivals.empty() ? "" : fmt::format(" (copied from {})", table.rivals.front().source),
                    counts.inserts, counts.updates, counts.deletes + stage->unkeyed()));
    if (!session.plan.adopt) continue;
    for (const Claim& rival : table.rivals) session.registry.revoke(rival);
    log::info("adopting {}", effects.back());
  }
}

void guard_others_rows(const Session& session, const Stakes& stakes) {
  if (session.plan.adopt || stakes.adoptions.empty()) return;
  fail(
      ErrorKind::failed,
      "the target has rows that this pipeline did not write. --adopt would make these tables equal to the source ({}). "
      "To keep those rows, choose another --schema, or give each source an --instance",
      fmt::join(stakes.adoptions, "; "));
}

void weigh_replacement(std::span<Stage* const> stages, Stakes& stakes) {
  for (Stage* stage : stages) {
    const Table& table = stage->table();
    if (!table.claim || !table.is_ours() || table.claim->generation == stage->header().generation) continue;
    // An image: what it did not insert was there before. Rows that only an archive has are not at stake.
    const Stage::Counts& counts = stage->counts();
    stakes.copied += stage->received() - counts.inserts + counts.deletes + stage->unkeyed();
    stakes.lost += counts.updates + counts.deletes + stage->unkeyed();
  }
}

void guard_archive(Session& session, Stage& stage, Claim& claim) {
  const Table& table = stage.table();
  const auto key = table.integer_key();
  if (!table.is_archive() || !key) return;
  pg::Connection& connection = session.connection;
  const auto highest_key = [&] {
    return connection
        .execute(fmt::format("SELECT max({}) FROM {} t WHERE {}", quote_name(*key), table.only(), table.own_rows))
        .front()
        .integer(0);
  };

  const std::int64_t earlier_sequence = table.claim ? table.claim->sequence : 0;
  std::string sign;
  if (const auto sequence = stage.header().sequence) {
    // An archive that rowtide takes over has no record of the sequence, but its keys tell as much.
    const std::int64_t reached = table.is_ours() ? earlier_sequence : highest_key();
    if (*sequence < reached) sign = fmt::format("its sequence went back from {} to {}", reached, *sequence);
  }
  if (sign.empty() && stage.counts().updates != 0) {
    // An image does not say which keys are new to the source, but those above its last highest key must be.
    const bool by_height = stage.header().coverage == Coverage::image && stage.header().highest_key && table.claim &&
                           table.is_ours() && table.claim->phase != Phase::loading &&
                           table.claim->rules == claim.rules && table.claim->key == claim.key;
    const auto floor = std::max(claim.released_up_to, by_height ? std::optional{earlier_sequence} : std::nullopt);
    const pg::Result reused = connection.execute(fmt::format(
        "SELECT t.{0} {1} AND {2}{3} LIMIT 1", quote_name(*key),
        stage.sql().from_known(by_height ? StagedOp::update : StagedOp::arrive), stage.sql().content_differs(),
        floor ? fmt::format(" AND t.{} > {}", quote_name(*key), *floor) : ""));
    if (!reused.empty()) sign = fmt::format("the archived key {} came back as another row", reused.front().text(0));
  }
  if (sign.empty()) return;
  if (!session.plan.accept_reset) {
    fail(ErrorKind::failed,
         "the source seems to have started over: in {}, {}. Give it a new --instance to keep the archive as it is, or "
         "run with --accept-reset to let it overwrite archived rows",
         table.name, sign);
  }
  log::warning("{}: {}; as accepted, new rows overwrite archived ones", table.name, sign);
  claim.released_up_to = highest_key();
}

}  // namespace rowtide::postgres

#include "events/checkpoint.hpp"

#include <random>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/file.hpp"

namespace rowtide::events {
namespace {

constexpr std::uint32_t format_version = 1;

}  // namespace

std::string label(const Plan& plan, const TableName& name) {
  const auto& [schema, table] = name;
  return plan.source_kind == SourceKind::sqlite || schema == "public" ? table : schema + '.' + table;
}

Checkpoint Checkpoint::fresh() {
  std::random_device entropy;
  return {.history = std::uniform_int_distribution<std::uint64_t>{}(entropy)};
}

std::optional<Checkpoint> Checkpoint::read(const std::filesystem::path& path) {
  const std::optional<std::string> bytes = read_checksummed_file(path);
  if (!bytes) return std::nullopt;
  ByteReader reader(*bytes);
  if (reader.take_int<std::uint32_t>() > format_version) {
    fail(ErrorKind::failed, "{} was written by a newer rowtide. Upgrade this one", path.string());
  }

  Checkpoint checkpoint;
  checkpoint.position.text = reader.take_sized();
  if (reader.take_flag()) checkpoint.position.memo = reader.take_sized();
  checkpoint.outlet_mark = reader.take_sized();
  for (auto* number : {&checkpoint.outbox_size, &checkpoint.history, &checkpoint.transactions}) {
    *number = reader.take_int<std::uint64_t>();
  }
  checkpoint.follows_unknown = reader.take_flag();
  while (!reader.done()) {
    const std::string_view schema = reader.take_sized();
    const std::string_view table = reader.take_sized();
    checkpoint.tables.emplace(TableName(schema, table), static_cast<Need>(reader.take_int<std::uint8_t>()));
  }
  return checkpoint;
}

void Checkpoint::write(const std::filesystem::path& path, Durability durability) const {
  std::string body;
  put_int(body, format_version);
  put_sized(body, position.text);
  put_flag(body, position.memo.has_value());
  if (position.memo) put_sized(body, *position.memo);
  put_sized(body, outlet_mark);
  for (const std::uint64_t number : {outbox_size, history, transactions}) put_int(body, number);
  put_flag(body, follows_unknown);
  for (const auto& [name, need] : tables) {
    put_sized(body, std::get<0>(name));
    put_sized(body, std::get<1>(name));
    put_int(body, static_cast<std::uint8_t>(need));
  }
  write_checksummed_file(path, body, durability == Durability::now ? SyncMode::synchronous : SyncMode::asynchronous);
}

}  // namespace rowtide::events

#include "pg/statements.hpp"

namespace rowtide::pg {
namespace {

std::string name_of(Statements::Id id) { return "rowtide_" + std::to_string(static_cast<std::uint32_t>(id)); }

}  // namespace

Statements::Id Statements::prepare(const std::string& sql) {
  if (const auto known = prepared_.find(sql); known != prepared_.end()) return known->second;
  const auto id = static_cast<Id>(prepared_.size());
  connection_.run_deferred();
  connection_.require(PQsendPrepare(connection_.get(), name_of(id).c_str(), sql.c_str(), 0, nullptr));
  connection_.finish();
  return prepared_[sql] = id;
}

std::vector<std::uint64_t> Statements::run(std::span<const Call> calls) {
  PGconn* const handle = connection_.get();
  connection_.run_deferred();
  connection_.require(PQenterPipelineMode(handle));
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const Call& call : calls) {
    values.clear();
    sizes.clear();
    formats.clear();
    for (const auto& [bytes, is_binary] : call.parameters) {
      values.push_back(bytes ? bytes->c_str() : nullptr);
      sizes.push_back(bytes ? static_cast<int>(bytes->size()) : 0);
      formats.push_back(is_binary ? 1 : 0);
    }
    connection_.require(PQsendQueryPrepared(handle, name_of(call.statement).c_str(), static_cast<int>(values.size()),
                                            values.data(), sizes.data(), formats.data(), 0));
  }
  connection_.require(PQpipelineSync(handle));

  std::vector<std::uint64_t> written;
  Result failure(nullptr);
  for (ExecStatusType status = PGRES_COMMAND_OK; status != PGRES_PIPELINE_SYNC;) {
    Result result = connection_.next_result();
    connection_.require(PQstatus(handle) == CONNECTION_OK ? 1 : 0);
    if (result.get() == nullptr) continue;
    status = PQresultStatus(result.get());
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) written.push_back(result.affected());
    if (status == PGRES_FATAL_ERROR) failure = std::move(result);
  }
  connection_.require(PQexitPipelineMode(handle));
  if (failure.get() != nullptr) connection_.check(failure, StatementKind::prepared);
  return written;
}

}  // namespace rowtide::pg

#include "cli/endpoints.hpp"

#include "change/fail.hpp"
#include "config/check.hpp"
#include "events/event_sink.hpp"
#include "observe/log.hpp"
#include "pg/address.hpp"
#include "sinks/jetstream/stream_sink.hpp"
#include "sinks/jsonl/outlets.hpp"
#include "sinks/kafka/kafka_outlet.hpp"
#include "sinks/postgres/inspector.hpp"
#include "sinks/postgres/postgres_sink.hpp"
#include "sources/jetstream/stream_source.hpp"
#include "sources/postgres/postgres_source.hpp"
#include "sources/sqlite/sqlite_source.hpp"

namespace rowtide::cli {
namespace {

void check_pairing(const Plan& plan) {
  if (plan.source_kind == SourceKind::stream && !pg::Address::resembles(plan.target)) {
    fail(ErrorKind::usage,
         "a stream is applied to PostgreSQL: give its URL as the target. Any NATS client can read the events");
  }
  if (plan.format == EventFormat::none && !is_nats(plan.target))
    fail(ErrorKind::usage, "--format none is for a nats:// target that only workers read. Choose another format");
}

std::function<std::unique_ptr<Sink>()> sink_for(const Plan& plan, Metrics& metrics) {
  const auto events_to = [&](auto make_outlet) {
    return [&plan, &metrics, make_outlet] { return events::make_sink(plan, make_outlet(), metrics); };
  };
  if (is_nats(plan.target)) return jetstream::sink_maker(plan, metrics);
  if (is_kafka(plan.target)) return events_to([&] { return kafka::make_outlet(plan); });
  if (pg::Address::resembles(plan.target)) return [&] { return postgres::make_sink(plan, metrics); };
  if (plan.target == "-") return events_to(&jsonl::make_stdout_outlet);
  if (plan.target.ends_with(".jsonl") && !plan.target.contains("://"))
    return events_to([&] { return jsonl::make_file_outlet(plan.target); });
  fail(ErrorKind::usage,
       "the target must be a PostgreSQL URL, such as postgres://USER@HOST/DATABASE, nats://HOST:PORT/STREAM, "
       "kafka://HOST:PORT/PREFIX, a .jsonl file, or - for stdout");
}

std::unique_ptr<Source> source_for(const Plan& plan, Attempt attempt, Metrics& metrics) {
  if (plan.source_kind == SourceKind::stream) return jetstream::make_source(plan, metrics, &postgres::make_sink);
  if (plan.source_kind == SourceKind::postgres) return pgsource::make_source(plan, attempt);
  return sqlite::make_source(plan, metrics);
}

}  // namespace

std::optional<Schema> sqlite_schema(const std::string& source) {
  if (is_nats(source)) return std::nullopt;
  if (pg::Address::resembles(source) && !std::filesystem::exists(source)) return std::nullopt;
  if (source.contains("://") && !source.starts_with("sqlite://")) {
    fail(
        ErrorKind::usage,
        "the source must be a SQLite file or a PostgreSQL URL, or nats://HOST:PORT/STREAM. It comes before the target");
  }
  return sqlite::read_schema(source);
}

Plan checked_plan(const Options& options) {
  std::optional<Schema> schema;
  Plan plan = load_plan(options, [&](const std::string& source) { return schema = sqlite_schema(source); });
  check_pairing(plan);
  if (!plan.catalog_name.empty()) {
    log::info("using the catalog {}{}", plan.catalog_name,
              pg::Address::resembles(plan.target) ? "; tables go to the schema " + plan.schema : "");
  }
  if (schema) {
    const Findings findings = check_selection(plan, *schema);
    throw_if_errors(findings, ErrorKind::usage);
    throw_if_errors(check_rules(plan, *schema), ErrorKind::usage);
    for (const Finding& finding : findings) log::warning("{}", finding.text());
  }
  return plan;
}

Endpoints endpoints_for(const Plan& plan, Metrics& metrics) {
  return {.source = [&](Attempt attempt) { return source_for(plan, attempt, metrics); },
          .sink = sink_for(plan, metrics)};
}

std::vector<jetstream::Branch> branches_of(const Plan& worker) {
  return jetstream::find_branches(
      worker, [](const Plan& plan, const std::string& identity) { return postgres::Inspector(plan, identity).memo(); });
}

}  // namespace rowtide::cli

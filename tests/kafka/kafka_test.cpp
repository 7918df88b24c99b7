#include <fmt/core.h>

#include <set>
#include <thread>

#include "kafka/brokers.hpp"
#include "sinks/kafka/topics.hpp"
#include "sinks/target.hpp"
#include "support/random.hpp"

namespace rowtide::test {
namespace {

constexpr std::int16_t produce_request = 0;

class KafkaTarget final : public EventTarget {
 public:
  [[nodiscard]] std::string address() const override { return brokers.url(); }
  Lines events(const std::string& schema, const std::string& table) override {
    Lines events;
    for (const Json& record : brokers.read(kafka::TopicNames("").claim(schema, table).substr(1))) {
      EXPECT_EQ(record["key"], record["payload"]["primary_key"]);
      events.push_back(record["payload"]);
    }
    return events;
  }

  Brokers brokers;
};

INSTANTIATE_TEST_SUITE_P(Kafka, EverySink, suite_for(kind<KafkaTarget>("kafka")), pair_name);

class Kafka : public PipelineTest {
 protected:
  [[nodiscard]] std::string source_address() const override { return source.url(); }
  [[nodiscard]] std::string target_address() const override { return target.address(); }
  void SetUp() override { source("CREATE TABLE t(id int PRIMARY KEY, body text)"); }

  Rows source_rows() { return parse_rows(source("SELECT id, body FROM t")); }

  Postgres source;
  KafkaTarget target;
  Brokers& brokers = target.brokers;
};

/// Only the mock can be made to fail.
class KafkaFaults : public Kafka {
 protected:
  void SetUp() override {
    if (brokers.mock() == nullptr) GTEST_SKIP();
    Kafka::SetUp();
  }
};

TEST_F(Kafka, PartitionsAsTheJavaClientDoes) {
  source("INSERT INTO t SELECT n, '' FROM generate_series(1, 40) n");
  ASSERT_TRUE(succeeded(once()));
  std::string keys;
  for (int id = 1; id <= 40; ++id) keys += fmt::format("{{\"id\":{}}}\t1\n", id);
  write_file(directory / "keys", keys);
  ASSERT_TRUE(succeeded(brokers.run_kcat(
      {"-P", "-K", "\t", "-X", "partitioner=murmur2", "-t", brokers.prefix() + ".java", "-l", directory / "keys"})));
  const auto partitions = [&](const std::string& topic) {
    std::map<Json, int> by_key;
    for (const Json& record : brokers.read(topic)) by_key[record["key"]] = record["partition"];
    return by_key;
  };
  EXPECT_EQ(partitions("public.t").size(), 40U);
  EXPECT_EQ(partitions("public.t"), partitions("java"));
}

TEST_F(Kafka, GivesEachKeyItsPartOfAChangeOfKey) {
  source("INSERT INTO t VALUES (1, 'a')");
  ASSERT_TRUE(succeeded(once({"--no-copy"})));
  source("UPDATE t SET id = 2");
  ASSERT_TRUE(succeeded(once({"--no-copy"})));
  Lines events = target.events("public", "t");
  std::ranges::sort(events, {}, [](const Json& event) { return event["sequence_number"].get<int>(); });
  EXPECT_EQ(outline(events), "delete 1, insert 2");
  EXPECT_EQ(events.at(1)["metadata"]["moved_from"], Json::parse(R"({"id": 1})"));
}

TEST_F(Kafka, HasDebeziumsKeysTombstonesAndHeaders) {
  source("INSERT INTO t VALUES (1, 'a'); CREATE TABLE keyless(n int); ALTER TABLE keyless REPLICA IDENTITY FULL");
  ASSERT_TRUE(succeeded(once({"--format", "debezium"})));
  source(
      "UPDATE t SET id = 2; INSERT INTO keyless SELECT generate_series(1, 9); SELECT pg_logical_emit_message(true, "
      "'p', 'x')");
  ASSERT_TRUE(succeeded(once({"--format", "debezium"})));

  std::map<int, std::string> histories;
  for (const Json& record : brokers.read("public.t")) {
    std::string& history = histories[record["key"]["id"]];
    history += record["payload"].is_null() ? "-" : record["payload"]["op"].get<std::string>();
    const Json headers = record.value("headers", Json::array());
    if (headers.size() == 4)
      history += fmt::format("({} {})", headers[2].get<std::string>(), headers[3].get<std::string>());
  }
  EXPECT_EQ(histories[1], R"(rd(__debezium.newkey {"id":2})-)");
  EXPECT_EQ(histories[2], R"(c(__debezium.oldkey {"id":1}))");
  std::string keyless;
  for (const Json& record : brokers.read("public.keyless"))
    keyless += record["key"].dump() + record["payload"]["after"]["n"].dump();
  EXPECT_EQ(keyless, "null1null2null3null4null5null6null7null8null9");
  const Json message = brokers.read("message").at(0);
  EXPECT_EQ(message["key"], Json::parse(R"({"prefix": "p"})"));
  EXPECT_EQ(message["payload"]["message"], Json::parse(R"({"prefix": "p", "content": "eA=="})"));
  EXPECT_EQ(message["payload"]["source"]["name"], brokers.prefix());
}

TEST_F(Kafka, StopsAtARecordThatIsTooLargeUntilThePropertiesAllowIt) {
  configure("target: {properties: {message.max.bytes: 2000}}");
  ASSERT_TRUE(succeeded(once()));
  source("INSERT INTO t VALUES (1, 'a'), (2, repeat('x', 3000)), (3, 'c')");
  for (int run = 0; run < 2; ++run) EXPECT_TRUE(failed(once(), 1, {"public.t", R"({"id":2})", "message.max.bytes"}));
  configure("target: {properties: {message.max.bytes: 100000, compression.type: gzip}}");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(target.rows("public", "t"), source_rows());
}

TEST_F(Kafka, LostStateStartsEachTableWithTruncate) {
  Sqlite app(directory / "app.db");
  const std::string rows = "CREATE TABLE gone(id integer PRIMARY KEY); INSERT INTO gone VALUES (1), (2)";
  app(rows);
  source(rows);
  const Words sync_sqlite{"sync", "--once", app.path(), brokers.url()};
  ASSERT_TRUE(succeeded(run(sync_sqlite)));
  ASSERT_TRUE(succeeded(once()));
  std::filesystem::remove_all(directory / "state");
  EXPECT_TRUE(succeeded(run(sync_sqlite)));
  EXPECT_TRUE(failed(once(), 1, {"--recopy"}));
  EXPECT_TRUE(succeeded(once({"--recopy"})));
  for (const char* schema : {"main", "public"}) {
    const auto get_operation = [](const Json& event) { return event["operation"]; };
    EXPECT_EQ(std::ranges::count(target.events(schema, "gone"), "truncate", get_operation), 1) << schema;
  }
}

TEST_F(Kafka, RefusesWhatCannotWork) {
  EXPECT_TRUE(failed(once({"--format", "transaction"}), 2, {"--format event"}));
  EXPECT_TRUE(failed(run({"sync", source.url(), "kafka://" + brokers.hosts()}), 2, {"kafka://HOST:PORT/PREFIX"}));
  for (const auto& [properties, hint] : {std::pair{"sasl.pasword: hunter2", "sasl.pasword"},
                                         {"enable.idempotence: false", "guarantees"},
                                         {"acks: 0", "acks"}}) {
    configure(fmt::format("target: {{properties: {{{}}}}}", properties));
    const Outcome outcome = once();
    EXPECT_TRUE(failed(outcome, 2, {hint}));
    EXPECT_THAT(outcome.log, Not(HasSubstr("hunter2")));
  }
  configure("");
  source(R"(CREATE TABLE "a b"(id int PRIMARY KEY); CREATE TABLE a_b(id int PRIMARY KEY);
            INSERT INTO "a b" VALUES (1); INSERT INTO a_b VALUES (1))");
  EXPECT_TRUE(failed(once(), 2, {"public.a b", "public.a_b"}));
}

TEST_F(KafkaFaults, ARefusedRecordIsNamedAndNeverSkipped) {
  ASSERT_TRUE(succeeded(once()));
  for (const auto refusal : {RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, RD_KAFKA_RESP_ERR_INVALID_RECORD,
                             RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED}) {
    source(fmt::format("INSERT INTO t VALUES ({}, 'a')", int{refusal}));
    rd_kafka_mock_push_request_errors_array(brokers.mock(), produce_request, 1, &refusal);
    EXPECT_TRUE(failed(once(), 1, {"public.t", fmt::format(R"({{"id":{}}})", int{refusal})}));
    ASSERT_TRUE(succeeded(once()));
  }
  EXPECT_EQ(target.rows("public", "t"), source_rows());
}

TEST_F(KafkaFaults, OutagesAndKillsKeepEachKeysOrder) {
  Random random(1);
  source("INSERT INTO t SELECT n, '0' FROM generate_series(1, 20) n");
  auto follower = follow();
  for (int version = 1; version <= 60; ++version) {
    source(fmt::format("UPDATE t SET body = {}", version));
    const int broker = 1 + random.below(Brokers::count);
    if (version % 20 == 5) rd_kafka_mock_broker_set_down(brokers.mock(), broker);
    for (int each = 1; each <= Brokers::count; ++each) {
      if (version == 30) rd_kafka_mock_broker_set_down(brokers.mock(), each);
      if (version % 20 == 18) rd_kafka_mock_broker_set_up(brokers.mock(), each);
    }
    if (random.one_in(6))
      rd_kafka_mock_partition_set_leader(brokers.mock(), (brokers.prefix() + ".public.t").c_str(), random.below(4),
                                         broker);
    if (random.one_in(8))
      rd_kafka_mock_push_request_errors(brokers.mock(), produce_request, 1, RD_KAFKA_RESP_ERR__TRANSPORT);
    if (random.one_in(12)) {
      ASSERT_TRUE(failed(follower->stop(SIGKILL), 128 + SIGKILL, {}));
      follower = start(command({"sync"}));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{random.below(100)});
  }
  EXPECT_TRUE(wait_until([&] { return target.rows("public", "t") == source_rows(); })) << follower->log();

  std::set<Json> ids;
  std::map<Json, int> next_versions;
  for (const Json& event : target.events("public", "t")) {
    if (!ids.insert(event["event_id"]).second) continue;
    EXPECT_EQ(event["new_values"]["body"], std::to_string(next_versions[event["primary_key"]]++));
  }
  EXPECT_EQ(ids.size(), 20U * 61);
}

TEST_F(KafkaFaults, TheSourceIsNotAcknowledgedAheadOfTheBrokers) {
  const auto follower = follow();
  for (int each = 1; each <= Brokers::count; ++each) rd_kafka_mock_broker_set_down(brokers.mock(), each);
  const std::string written = source("INSERT INTO t VALUES (1, 'a') RETURNING pg_current_wal_insert_lsn()");
  ASSERT_TRUE(follower->logs("retrying"));
  EXPECT_EQ(source("SELECT confirmed_flush_lsn <= '" + written +
                   "' FROM pg_replication_slots WHERE database = current_database()"),
            "t");
  for (int each = 1; each <= Brokers::count; ++each) rd_kafka_mock_broker_set_up(brokers.mock(), each);
  EXPECT_TRUE(wait_until([&] { return target.rows("public", "t") == source_rows(); })) << follower->log();
}

}  // namespace
}  // namespace rowtide::test

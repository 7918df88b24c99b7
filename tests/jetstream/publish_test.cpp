#include <fmt/core.h>

#include "feed/subjects.hpp"
#include "jetstream/worker.hpp"
#include "sinks/target.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;

/// With those that came in parts put together.
Lines read_events(Cluster& cluster, const std::string& subject) {
  Lines events;
  std::string text;
  for (const Cluster::Stored& message : cluster.read(subject)) {
    if (!message.headers.contains("part") || message.headers.at("part") == "1") text.clear();
    text += message.body;
    if (!message.headers.contains("part") || message.headers.contains("last_part")) events.push_back(Json::parse(text));
  }
  return events;
}

class EventsOfAStream final : public EventTarget {
 public:
  [[nodiscard]] std::string address() const override { return cluster_.url(); }
  Lines events(const std::string& schema, const std::string& table) override {
    return read_events(cluster_, feed::events_subject("CDC.", "", schema, table));
  }

 private:
  Cluster cluster_{1, "max_payload: 65536"};
};

class WorkerOfAStream final : public TableTarget {
 public:
  [[nodiscard]] std::string address() const override { return cluster_.url(); }
  [[nodiscard]] Words flags() const override { return {"--format", "none"}; }
  void note(const Outcome& /*outcome*/) override {
    EXPECT_TRUE(succeeded(Process({program(), "sync", "--once", address(), database.url()}, directory_.path()).wait()));
  }

 private:
  TemporaryDirectory directory_;
  Cluster cluster_{1, "max_payload: 65536"};
};

INSTANTIATE_TEST_SUITE_P(JetStream, EverySink,
                         suite_for(kind<EventsOfAStream>("events"), kind<WorkerOfAStream>("worker")), pair_name);

class Publisher : public WorkerTest {
 protected:
  void SetUp() override { app("CREATE TABLE t(id INTEGER PRIMARY KEY, body); INSERT INTO t VALUES (1, 'a')"); }
  [[nodiscard]] Outcome publish() const { return run({"sync", "--once", app.path(), cluster.url()}); }
};

TEST_F(Publisher, NamesSubjectsByInstanceAndTable) {
  ASSERT_TRUE(publishes(app.path(), {"--instance", "eu.1", "--format", "debezium"}));
  app("DELETE FROM t");
  ASSERT_TRUE(publishes(app.path(), {"--instance", "eu.1", "--format", "debezium"}));
  const auto messages = cluster.read("CDC.events.eu%2E1.main.t");
  ASSERT_EQ(messages.size(), 3U);
  EXPECT_EQ(Json::parse(messages[0].body)["op"], "r");
  EXPECT_NE(messages[0].headers.at("event_id"), messages[1].headers.at("event_id"));
  EXPECT_EQ(messages[2].headers.at("key"), R"({"_instance":"eu.1","id":1})");
  EXPECT_EQ(messages[2].body, "");
}

TEST_F(Publisher, SendsAnEnvelopeOfAnySize) {
  app(with_numbers(30) + "INSERT INTO t SELECT i + 1, hex(randomblob(50000)) FROM n");
  ASSERT_TRUE(relays({"--format", "transaction"}));
  EXPECT_EQ(read_events(cluster, "CDC.events._._._").at(0)["events"].size(), 31U);
}

TEST_F(Publisher, UsesAStreamThatExistsUnlessItWouldDropChanges) {
  cluster.api("STREAM.CREATE.CDC", {{"name", "CDC"}, {"subjects", {"a.b.>"}}, {"retention", "interest"}});
  EXPECT_TRUE(failed(publish(), 1, {"retention `limits`"}));
  cluster.api("STREAM.DELETE.CDC");
  cluster.api("STREAM.CREATE.CDC", {{"name", "CDC"}, {"subjects", {"a.b.>"}}, {"max_msg_size", 1000}});
  app("UPDATE t SET body = hex(randomblob(5000))");
  EXPECT_TRUE(relays());
  EXPECT_EQ(outline(read_events(cluster, "a.b.events")), "insert 1*");
}

TEST_F(Publisher, StartsOverOnlyWhenToldIfItsStateOrItsStreamIsLost) {
  ASSERT_TRUE(relays());
  fs::remove_all(directory / "state");
  app("UPDATE t SET id = 2");
  EXPECT_TRUE(failed(publish(), 1, {"--instance", "--recopy"}));
  ASSERT_TRUE(relays({"--recopy"}));
  EXPECT_EQ(outline(read_events(cluster, "CDC.events")), "insert 1*, truncate*, insert 2*");

  cluster.api("STREAM.DELETE.CDC");
  app("UPDATE t SET id = 3");
  EXPECT_TRUE(failed(publish(), 1, {"not the one", "--recopy"}));
  ASSERT_TRUE(publishes(app.path(), {"--recopy"}));
  EXPECT_TRUE(failed(once(), 1, {"not the one", "--recopy"}));
  EXPECT_TRUE(mirrors({"--recopy"}));
}

TEST_F(Publisher, StartsOverFromAStateFolderThatWasRestored) {
  ASSERT_TRUE(relays());
  fs::copy(directory / "state", directory / "backup", fs::copy_options::recursive);
  app("INSERT INTO t VALUES (2, 'b')");
  ASSERT_TRUE(relays());
  fs::remove_all(directory / "state");
  fs::rename(directory / "backup", directory / "state");
  app("UPDATE t SET id = 3 WHERE id = 2");
  EXPECT_TRUE(relays());
  std::set<Json> ids;
  for (const Json& event : read_events(cluster, "CDC.events")) EXPECT_TRUE(ids.insert(event["event_id"]).second);
}

TEST_F(Publisher, LeavesTheSourceUnacknowledgedWhileTheStreamIsFull) {
  Postgres source;
  source("CREATE TABLE p(id int PRIMARY KEY); INSERT INTO p VALUES (0)");
  Json config{{"name", "CDC"}, {"subjects", {"CDC.>"}}, {"max_msgs", 5}, {"discard", "new"}};
  cluster.api("STREAM.CREATE.CDC", config);
  const auto publisher = start({"sync", source.url(), cluster.url()});
  ASSERT_TRUE(publisher->logs("following"));
  const std::string written = source("INSERT INTO p SELECT generate_series(1, 9); SELECT pg_current_wal_insert_lsn()");
  ASSERT_TRUE(publisher->logs("maximum messages exceeded"));
  EXPECT_EQ(source("SELECT confirmed_flush_lsn <= '" + written +
                   "' FROM pg_replication_slots WHERE database = current_database()"),
            "t");
  config["max_msgs"] = -1;
  cluster.api("STREAM.UPDATE.CDC", config);
  const auto worker = follow();
  EXPECT_EQ(target.await("SELECT count(*) FROM p", "10"), "10");
}

TEST_F(Publisher, RefusesWhatCannotWork) {
  EXPECT_TRUE(failed(run({"sync", app.path(), "nats://" + cluster.host()}), 2, {"nats://HOST:PORT/STREAM"}));
  EXPECT_TRUE(failed(run({"sync", app.path(), cluster.url(), "--replicas", "3"}), 1, {"--replicas"}));
  EXPECT_TRUE(failed(run({"sync", app.path(), "--format", "none"}), 2, {"nats://"}));
  EXPECT_TRUE(failed(run({"sync", cluster.url()}), 2, {"PostgreSQL"}));
  EXPECT_TRUE(failed(once(), 1, {"there is no stream CDC"}));
  EXPECT_THAT(run({"sync", app.path(), "-", "nats://hunter2@" + cluster.host() + "/CDC"}).log,
              Not(HasSubstr("hunter2")));
  cluster.kill(0);
  EXPECT_TRUE(failed(publish(), 1, {"cannot connect to NATS"}));
}

TEST_F(MirrorTest, NatsTakesItsLoginAndTlsFromTheAddressTheFileOrTheEnvironment) {
  app("CREATE TABLE t(id INTEGER PRIMARY KEY)");
  for (const std::string name : {"server", "other"}) {
    ASSERT_TRUE(succeeded(Process({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                                   "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
                                   "-keyout", name + ".key", "-out", name + ".pem"},
                                  directory.path())
                              .wait()));
  }
  const Cluster cluster(1, fmt::format(R"(authorization {{ user: me, password: "hunter@2" }}
                                          tls {{ cert_file: "{0}.pem", key_file: "{0}.key" }})",
                                       (directory / "server").string()));
  const std::string place = "localhost" + cluster.host().substr(cluster.host().find(':')) + "/CDC";
  const auto publish = [&](Words words, const std::string& url) {
    words.insert(words.end(), {program(), "sync", "--once", app.path(), url, "-c", "test.yaml"});
    const Outcome outcome = Process(words, directory.path()).wait();
    EXPECT_THAT(outcome.log + outcome.out, Not(HasSubstr("hunter")));
    return outcome;
  };
  configure("");
  EXPECT_TRUE(succeeded(publish({"NATS_CA=server.pem"}, "nats://me:hunter%402@" + place)));
  EXPECT_TRUE(succeeded(publish({"NATS_CA=server.pem", "NATS_USER=me", "NATS_PASSWORD=hunter@2"}, "nats://" + place)));
  EXPECT_TRUE(failed(publish({"NATS_CA=server.pem"}, "nats://me:hunter3@" + place), 1, {"refuses the login"}));
  EXPECT_TRUE(failed(publish({"NATS_CA=other.pem"}, "nats://me:hunter%402@" + place), 1, {"TLS"}));
  EXPECT_TRUE(failed(publish({"NATS_CA=server.pem"}, "nats://me:hunter%402@" + cluster.host() + "/CDC"), 1, {"TLS"}));
  configure("target: {properties: {user: me, password: '${env:SECRET}', ca: server.pem}}");
  EXPECT_TRUE(succeeded(publish({"SECRET=hunter@2"}, "nats://" + place)));
  configure("target: {properties: {pasword: hunter@2}}");
  EXPECT_TRUE(failed(publish({}, "nats://" + place), 2, {"pasword"}));
}

}  // namespace
}  // namespace rowtide::test

// The event sink, driven as a source with a log drives it.
#include <limits>
#include <set>

#include "events/event_sink.hpp"
#include "events/lines.hpp"
#include "rowtide/error.hpp"
#include "sinks/jsonl/outlets.hpp"

namespace rowtide::test {
namespace {

namespace fs = std::filesystem;
using Values = std::vector<Value>;

class LoggedEvents : public testing::Test {
 protected:
  Position open() {
    sink.reset();
    sink = events::make_sink(plan, jsonl::make_file_outlet(file), metrics);
    return sink->open("source", directory.path());
  }

  void start(std::uint32_t id) {
    sink->begin();
    enter(id);
  }

  void enter(std::uint32_t id) const {
    sink->enter({Xid{id}, Lsn{0x100000A00U + id}, id != 0 ? Instant{std::chrono::milliseconds{1500}} : Instant{}});
  }

  void write(Operation operation, const Values& before, const Values& after, std::uint64_t position = 0x10) const {
    RowBatch batch;
    batch.add(std::make_shared<const Relation>(table), {operation, before, after, Lsn{position}});
    sink->write(batch);
  }

  void insert(int id, std::string_view body = "b") const {
    write(Operation::insert, {}, {Value::integer(id), Value::text(body)});
  }

  Lines commit(Durability durability = Durability::later) {
    sink->commit({"somewhere"}, durability);
    return parse_lines(read_file(file));
  }

  Json encoded(const Value& value, Type type = Type::other, Type element = Type::other) {
    table.columns[1] = {.name = "body", .type = type, .origin = ColumnOrigin::exact, .element = element};
    start(1);
    write(Operation::insert, {}, {Value::integer(1), value});
    return commit().back()["new_values"]["body"];
  }

  TemporaryDirectory directory;
  fs::path file = directory / "out.jsonl";
  Plan plan;
  Metrics metrics;
  Relation table{.schema = "public", .table = "t", .columns = {{"id", Type::integer}, {"body"}}, .key = {0}, .id = 42};
  std::unique_ptr<Sink> sink;
};

TEST_F(LoggedEvents, HaveEveryKeyOfTheContract) {
  open();
  start(7);
  write(Operation::update, {Value::integer(1), Value::absent()}, {Value::integer(2), Value::absent()});
  Json event = commit().at(0);
  EXPECT_THAT(event["event_id"].get<std::string>(), testing::MatchesRegex("[0-9a-f]{32}"));
  event.erase("event_id");
  EXPECT_EQ(event, Json::parse(R"({"operation": "update", "schema": "public", "table": "t", "primary_key": {"id": 1},
    "old_values": {"id": 1}, "new_values": {"id": 2}, "transaction_id": 7, "commit_lsn": "1/A07",
    "source_position": "0/10", "sequence_number": 0, "occurred_at": "1970-01-01T00:00:01.5Z",
    "metadata": {"source": "pgoutput", "relation_id": 42, "pgoutput_event": "Update", "unchanged": ["body"]}})"));
  EXPECT_EQ(metrics.total().updated, 1U);
}

TEST_F(LoggedEvents, TakeAnUnchangedValueFromAFullOldRow) {
  table.full_identity = true;
  open();
  start(7);
  write(Operation::update, {Value::integer(1), Value::text("big")}, {Value::integer(2), Value::absent()});
  write(Operation::remove, {Value::integer(2), Value::text("big")}, {});
  table.key.clear();
  insert(3);
  const Lines events = commit();
  EXPECT_EQ(outline(events), "update 2, delete 2, insert");
  EXPECT_EQ(events.at(0)["new_values"]["body"], "big");
  EXPECT_FALSE(events.at(0)["metadata"].contains("unchanged"));
}

TEST_F(LoggedEvents, EncodeEveryKindOfValue) {
  open();
  EXPECT_EQ(encoded(Value::integer(INT64_MIN)), INT64_MIN);
  EXPECT_EQ(encoded(Value::real(0.1 + 0.2)), 0.1 + 0.2);
  EXPECT_EQ(encoded(Value::real(std::numeric_limits<double>::quiet_NaN())), "NaN");
  EXPECT_EQ(encoded(Value::real(-std::numeric_limits<double>::infinity())), "-Infinity");
  EXPECT_EQ(encoded(Value::numeric("1.50")), "1.50");
  EXPECT_EQ(encoded(Value::timestamp({})), "1970-01-01T00:00:00");
  EXPECT_EQ(encoded(Value::text("infinity"), Type::timestamptz), "infinity");
  EXPECT_EQ(encoded(Value::json("{\"a\":\r\n[1]}")), Json::parse(R"({"a": [1]})"));
  EXPECT_EQ(encoded(Value::text("{{1,NULL},{3,4}}"), Type::array, Type::integer), Json::parse("[[1,null],[3,4]]"));
  EXPECT_EQ(encoded(Value::text("{}"), Type::array, Type::text), Json::array());
  for (const auto& [bytes, base64] : {std::pair{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}}) {
    EXPECT_EQ(encoded(Value::bytes(bytes)), base64);
  }
  for (const std::string odd : {"\"", "\\", "\n", "\x1f", "\x7f", "é"}) {
    for (const std::size_t place : {0U, 7U, 9U}) {
      const std::string text = std::string(9, 'a').insert(place, odd);
      EXPECT_EQ(encoded(Value::text(text)), text);
    }
  }
}

TEST_F(LoggedEvents, IncludeMessagesOutsideAnyTransaction) {
  table = {.columns = {{"prefix"}, {"content", Type::bytes}}};
  open();
  start(0);
  write(Operation::message, {}, {Value::text("audit"), Value::bytes("foo")});
  const Json event = commit().at(0);
  EXPECT_EQ(event["new_values"], Json::parse(R"({"prefix": "audit", "content": "Zm9v"})"));
  EXPECT_EQ(event["metadata"], Json::parse(R"({"source": "pgoutput", "pgoutput_event": "Message"})"));
  for (const char* key : {"table", "transaction_id", "sequence_number"}) EXPECT_TRUE(event.at(key).is_null()) << key;
}

TEST_F(LoggedEvents, KeepTheirIdsWhateverElseIsDelivered) {
  const auto deliver = [&](bool with_others) {
    fs::remove(file);
    open();
    start(1);
    if (with_others) insert(9);
    enter(2);
    if (with_others) write(Operation::truncate, {}, {}, 0x8);
    insert(1);
    insert(1);
    const Lines events = commit();
    return std::pair{events[events.size() - 2]["event_id"], events.back()["event_id"]};
  };
  const auto ids = deliver(true);
  EXPECT_NE(ids.first, ids.second);
  EXPECT_EQ(deliver(false), ids);
}

TEST_F(LoggedEvents, FormOneEnvelopeATransactionAndSeveralForACopy) {
  plan.format = EventFormat::transaction;
  const std::string body(100'000, 'x');
  open();
  start(0);
  sink->define({.relation = std::make_shared<const Relation>(table), .coverage = Coverage::image, .replaces = true});
  for (int id = 1; id <= 4; ++id) insert(id, body);
  enter(5);
  enter(6);
  sink->define({.relation = std::make_shared<const Relation>(table), .coverage = Coverage::log});
  for (int id = 1; id <= 200; ++id) insert(id, body);
  EXPECT_GT(fs::file_size(file), 100 * body.size()) << "the open envelope is held in memory";

  const Lines envelopes = commit();
  ASSERT_EQ(envelopes.size(), 3U);
  EXPECT_EQ(outline(envelopes[0]["events"]), "truncate*, insert 1*, insert 2*, insert 3*");
  EXPECT_EQ(outline(envelopes[1]["events"]), "insert 4*");
  EXPECT_TRUE(envelopes[1].at("transaction_id").is_null());
  EXPECT_EQ(envelopes[2]["commit_lsn"], "1/A06");
  EXPECT_EQ(envelopes[2]["events"].at(199)["sequence_number"], 199);
  std::set<Json> ids;
  for (const Json& envelope : envelopes) {
    for (const Json& event : envelope["events"]) ids.insert(event["event_id"]);
  }
  EXPECT_EQ(ids.size(), 205U);
}

TEST_F(LoggedEvents, GoBackToTheLastDurableCommitAfterACrash) {
  open();
  start(1);
  insert(1);
  sink->commit({"first", "memo"}, Durability::now);
  const std::string durable = read_file(directory / "checkpoint");
  start(2);
  insert(2);
  EXPECT_EQ(outline(commit()), "insert 1, insert 2");
  EXPECT_EQ(read_file(directory / "checkpoint"), durable);

  sink.reset();
  write_file(directory / "checkpoint", durable);
  write_file(file, read_file(file) + R"({"torn)");
  EXPECT_EQ(open().text, "first");
  EXPECT_EQ(outline(parse_lines(read_file(file))), "insert 1");
}

TEST_F(LoggedEvents, KeepEveryCommitAndNothingElseAtAnOrderlyEnd) {
  open();
  start(1);
  sink->commit({"first", "memo"}, Durability::now);
  start(2);
  insert(1);
  commit();
  start(3);
  insert(2, std::string(1'000'000, 'x'));
  sink.reset();
  EXPECT_EQ(outline(parse_lines(read_file(file))), "insert 1");
  const Position position = open();
  EXPECT_EQ(position.text, "somewhere");
  EXPECT_EQ(position.memo, "memo");
}

TEST_F(LoggedEvents, NeverCutAFileThatSomebodyElseWrote) {
  open();
  start(1);
  insert(1);
  commit(Durability::now);
  sink.reset();
  const std::string foreign(1000, 'x');
  write_file(file, foreign);
  EXPECT_THROW(open(), Error);
  plan.recopy = true;
  EXPECT_EQ(open().text, "");
  EXPECT_EQ(read_file(file), foreign + '\n');
}

}  // namespace
}  // namespace rowtide::test

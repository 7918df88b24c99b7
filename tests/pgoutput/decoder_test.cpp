#include "rowtide/pgoutput/decoder.hpp"

#include "pgoutput/refusal.hpp"
#include "pgoutput/shown.hpp"
#include "rowtide/pgoutput/parser.hpp"
#include "support/wire.hpp"

namespace rowtide::test {
namespace {

using namespace pgoutput;
using testing::ElementsAre;
using wire::null;
using wire::text;
using wire::unchanged;

class PgoutputDecoder : public testing::Test {
 protected:
  std::span<const Decoded> send(const std::string& message) {
    bytes = message;
    return decoder.decode(parser.parse(bytes));
  }
  Change change(const std::string& message) { return std::get<Change>(keep(send(message).front())); }
  void describe(char identity, bool id_is_key = true) {
    send(wire::relation(1, "t", {{"id", wire::int4_type, id_is_key}, {"note", wire::text_type, identity == 'f'}},
                        identity));
  }
  static std::string named(const std::string& name) { return wire::relation(1, name, {}); }
  void rename_in_stream(std::uint32_t xid, std::uint32_t subxid, const std::string& name) {
    send(wire::stream_start(xid, false));
    send(wire::streamed(subxid, named(name)));
    send(wire::stream_stop());
  }
  std::string shared_name() { return change(wire::insert(1, {})).relation->table; }
  std::string name_in_stream(std::uint32_t xid, bool first_segment = false) {
    send(wire::stream_start(xid, first_segment));
    const Change insert = change(wire::streamed(xid, wire::insert(1, {})));
    EXPECT_EQ(insert.xid, Xid{xid});
    send(wire::stream_stop());
    return insert.relation->table;
  }

  Parser parser;
  Decoder decoder;
  std::string bytes;
};

TEST_F(PgoutputDecoder, DescribesATable) {
  EXPECT_TRUE(send(wire::relation(9, "t", {{"tags", 1007}, {"\xFF", 20, true}}, 'd', "")).empty());
  EXPECT_TRUE(send(wire::message('O').int64(1).name("east")).empty());
  const Relation expected{.schema = "pg_catalog",
                          .table = "t",
                          .columns = {{"tags", Type::array, "", ColumnOrigin::exact, Type::integer},
                                      {"\\xff", Type::integer, "", ColumnOrigin::exact}},
                          .key = {1},
                          .id = 9};
  const Change insert = change(wire::insert(9, {null(), wire::binary(wire::Bytes().int64(-5))}));
  EXPECT_EQ(*insert.relation, expected);
  EXPECT_EQ(shown(insert.row.new_values), "null integer:-5");
}

TEST_F(PgoutputDecoder, LeavesAnOldKeyAbsentOutsideTheKey) {
  describe('d');
  const Change update = change(wire::update(1, 'K', {text("1"), null()}, {text("2"), unchanged()}));
  EXPECT_EQ(update.row.operation, Operation::update);
  EXPECT_EQ(shown(update.row.old_values), "integer:1 absent");
  EXPECT_EQ(shown(update.row.new_values), "integer:2 absent");
  EXPECT_TRUE(change(wire::update(1, {text("2"), null()})).row.old_values.empty());
  const Change removal = change(wire::remove(1, 'K', {text("2"), null()}));
  EXPECT_EQ(removal.row.operation, Operation::remove);
  EXPECT_EQ(shown(removal.row.old_values), "integer:2 absent");
  EXPECT_TRUE(removal.row.new_values.empty());
}

TEST_F(PgoutputDecoder, KeepsAPartitionsKeyThatItsRootLacks) {
  describe('d', false);
  EXPECT_EQ(shown(change(wire::remove(1, 'K', {text("2"), null()})).row.old_values), "integer:2 absent");
}

TEST_F(PgoutputDecoder, TakesAnUnchangedValueFromTheOldRow) {
  describe('f');
  const Change update = change(wire::update(1, 'O', {null(), text("long")}, {text("2"), unchanged()}));
  EXPECT_TRUE(update.relation->full_identity);
  EXPECT_TRUE(update.relation->key.empty());
  EXPECT_EQ(shown(update.row.old_values), "null text:long");
  EXPECT_EQ(shown(update.row.new_values), "integer:2 text:long");
  EXPECT_EQ(shown(change(wire::update(1, 'O', {text("2"), null()}, {text("2"), unchanged()})).row.new_values),
            "integer:2 absent");
}

TEST_F(PgoutputDecoder, GivesATruncateForEachTable) {
  send(named("a"));
  send(wire::relation(2, "b", {}));
  std::vector<std::string> tables;
  for (const Decoded& event : send(wire::truncate({2, 1}))) {
    EXPECT_EQ(std::get<Change>(event).row.operation, Operation::truncate);
    tables.push_back(std::get<Change>(event).relation->table);
  }
  EXPECT_THAT(tables, ElementsAre("b", "a"));
}

TEST_F(PgoutputDecoder, MakesAChangeOfALogicalMessage) {
  const Change message = change(wire::logical_message(false, 44, "audit", "hello"));
  EXPECT_EQ(message.row.operation, Operation::message);
  EXPECT_EQ(message.row.position, Lsn{44});
  EXPECT_FALSE(message.transactional);
  EXPECT_EQ(shown(message.row.new_values), "text:audit bytes:hello");
  EXPECT_EQ(message.relation->find("content"), 1);
  EXPECT_EQ(change(wire::logical_message(true, 45, "", "")).relation, message.relation);
  send(named("t"));
  EXPECT_TRUE(change(wire::insert(1, {})).transactional);
}

TEST_F(PgoutputDecoder, KeptEventsOutliveTheBytesAndTheDecoder) {
  describe('d');
  Decoder moved(std::move(decoder));
  decoder = std::move(moved);
  const Change insert = change(wire::insert(1, {text("1"), text("first")}));
  const Decoded prepare = keep(send(wire::two_phase('P', 7, "name")).front());
  bytes.assign(bytes.capacity(), 'x');
  decoder = Decoder();
  EXPECT_EQ(shown(insert.row.new_values), "integer:1 text:first");
  EXPECT_EQ(std::get<Prepare>(prepare).gid, "name");
}

TEST_F(PgoutputDecoder, SharesAStreamedRelationOnlyOnCommit) {
  send(named("old"));
  rename_in_stream(7, 7, "draft");
  rename_in_stream(7, 7, "new");
  rename_in_stream(8, 8, "aborted");
  EXPECT_EQ(shared_name(), "old");
  EXPECT_EQ(name_in_stream(7), "new");
  EXPECT_EQ(name_in_stream(9), "old");
  send(wire::stream_abort(8, 8));
  send(wire::stream_commit(8));
  EXPECT_EQ(shared_name(), "old");
  send(wire::stream_commit(7));
  EXPECT_EQ(shared_name(), "new");
}

TEST_F(PgoutputDecoder, ForgetsTheRelationOfAnAbortedSubtransaction) {
  send(named("old"));
  rename_in_stream(7, 8, "outer");
  rename_in_stream(7, 9, "inner");
  send(wire::stream_abort(7, 9));
  EXPECT_EQ(name_in_stream(7), "outer");
  send(wire::stream_abort(7, 8));
  EXPECT_EQ(name_in_stream(7), "old");
  send(wire::stream_commit(7));
  EXPECT_EQ(shared_name(), "old");
  rename_in_stream(10, 10, "first attempt");
  EXPECT_EQ(name_in_stream(10, true), "old");
}

TEST_F(PgoutputDecoder, HoldsAPreparedRelationUntilItsFateIsKnown) {
  send(named("old"));
  rename_in_stream(7, 7, "rolled back");
  rename_in_stream(8, 8, "committed");
  send(wire::two_phase('p', 7, "a"));
  send(wire::two_phase('p', 8, "b"));
  send(wire::two_phase('r', 7, "a"));
  EXPECT_EQ(name_in_stream(7), "old");
  send(wire::two_phase('K', 8, "b"));
  EXPECT_EQ(shared_name(), "committed");
}

TEST_F(PgoutputDecoder, KnowsADomainByTheNameOfItsBase) {
  send(wire::type(20'001, "", "int4"));
  send(wire::type(20'002, "", "_date"));
  send(wire::type(20'003, "public", "int4"));
  send(wire::relation(1, "t", {{"a", 20'001}, {"b", 20'002}, {"c", 20'003}}));
  const Change insert = change(wire::insert(1, {text("1"), text("{}"), text("1")}));
  EXPECT_EQ(shown(insert.row.new_values), "integer:1 text:{} text:1");
  EXPECT_EQ(insert.relation->columns[1].element, Type::date);
}

TEST_F(PgoutputDecoder, AsksForATypeUntilItIsFound) {
  int calls = 0;
  decoder = Decoder([&](Oid) { return ++calls == 1 ? std::nullopt : std::optional(TypeFacts{.is_enum = true}); });
  for (const Type expected : {Type::other, Type::text, Type::text}) {
    send(wire::relation(1, "t", {{"mood", 20'001}}));
    EXPECT_EQ(change(wire::insert(1, {null()})).relation->columns[0].type, expected);
  }
  EXPECT_EQ(calls, 2);
}

TEST_F(PgoutputDecoder, NamesWhatItCannotDecode) {
  EXPECT_THAT([&] { send(wire::insert(1, {})); }, refuses("relation 1, which was never sent"));
  send(wire::relation(1, "t", {{"id", wire::int4_type}, {"place", 600}}));
  EXPECT_THAT([&] { send(wire::insert(1, {null()})); }, refuses("public.t has 1 values for 2 columns"));
  EXPECT_THAT([&] { send(wire::insert(1, {text("x"), null()})); }, refuses("public.t.id"));
  EXPECT_THAT([&] { send(wire::insert(1, {null(), wire::binary("")})); }, refuses("public.t.place", ErrorKind::stale));
}

}  // namespace
}  // namespace rowtide::test

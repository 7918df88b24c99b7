#include "rowtide/pgoutput/parser.hpp"

#include "pgoutput/refusal.hpp"
#include "support/wire.hpp"

namespace rowtide::test {
namespace {

using namespace pgoutput;
using testing::ElementsAre;
using testing::FieldsAre;

Instant at(int microseconds) { return Instant{std::chrono::microseconds{946'684'800'000'000 + microseconds}}; }

class PgoutputParser : public testing::Test {
 protected:
  template <typename Wanted>
  Wanted parse(const std::string& message) {
    bytes = message;
    return std::get<Wanted>(parser.parse(bytes));
  }
  void expect_refused(const std::string& message, const std::string& words = "") {
    EXPECT_THAT([&] { parser.parse(message); }, refuses(words)) << testing::PrintToString(message);
  }

  Parser parser;
  std::string bytes;
};

std::vector<std::string> streamable_messages() {
  return {
      wire::relation(1, "t", {{"a"}, {"b"}}),           wire::type(9, "s", "t"),
      wire::insert(1, {wire::text("a"), wire::null()}), wire::update(1, 'K', {wire::binary("a")}, {wire::unchanged()}),
      wire::remove(1, 'O', {wire::text("a")}),          wire::truncate({1, 2}),
      wire::logical_message(true, 5, "p", "content")};
}

TEST_F(PgoutputParser, ReadsTheBoundariesOfTransactions) {
  EXPECT_THAT(parse<Begin>(wire::begin(7, 1, -3)), FieldsAre(Lsn{1}, at(-3), Xid{7}));
  EXPECT_THAT(parse<Commit>(wire::commit(1, 2, 3)), FieldsAre(0, Lsn{1}, Lsn{2}, at(3)));
  EXPECT_THAT(parse<Origin>(wire::message('O').int64(4).name("east")), FieldsAre(Lsn{4}, "east"));
  EXPECT_THAT(parse<StreamStart>(wire::stream_start(7, true)), FieldsAre(Xid{7}, true));
  parse<StreamStop>(wire::stream_stop());
  EXPECT_THAT(parse<StreamCommit>(wire::stream_commit(7, 1, 2, 3)), FieldsAre(Xid{7}, 0, Lsn{1}, Lsn{2}, at(3)));
  EXPECT_THAT(parse<StreamAbort>(wire::stream_abort(7, 8)), FieldsAre(Xid{7}, Xid{8}, std::nullopt, std::nullopt));
  EXPECT_THAT(parse<StreamAbort>(wire::message('A').int32(7).int32(8).int64(1).int64(3)),
              FieldsAre(Xid{7}, Xid{8}, Lsn{1}, at(3)));
}

TEST_F(PgoutputParser, ReadsTwoPhaseMessages) {
  const auto step = [](char tag) { return wire::two_phase(tag, 7, "g", 1, 2, 3); };
  const auto usual = FieldsAre(0, Lsn{1}, Lsn{2}, at(3), Xid{7}, "g");
  EXPECT_THAT(parse<BeginPrepare>(step('b')), FieldsAre(Lsn{1}, Lsn{2}, at(3), Xid{7}, "g"));
  EXPECT_THAT(parse<Prepare>(step('P')), usual);
  EXPECT_THAT(parse<StreamPrepare>(step('p')), usual);
  EXPECT_THAT(parse<CommitPrepared>(step('K')), usual);
  EXPECT_THAT(parse<RollbackPrepared>(step('r')), FieldsAre(0, Lsn{1}, Lsn{2}, at(3), at(4), Xid{7}, "g"));
}

TEST_F(PgoutputParser, ReadsDescriptions) {
  EXPECT_THAT(parse<RelationMessage>(wire::relation(5, "t", {{"id", 23, true}, {"note"}}, 'i')),
              FieldsAre(Xid{}, 5, "public", "t", ReplicaIdentity::index,
                        ElementsAre(FieldsAre(true, "id", 23, -1), FieldsAre(false, "note", 25, -1))));
  EXPECT_THAT(parse<TypeMessage>(wire::type(9, "s", "mood")), FieldsAre(Xid{}, 9, "s", "mood"));
}

TEST_F(PgoutputParser, ReadsChangesWithoutCopying) {
  const auto insert =
      parse<Insert>(wire::insert(5, {wire::null(), wire::unchanged(), wire::binary(""), wire::text("x")}));
  ASSERT_EQ(insert.new_tuple.size(), 4);
  EXPECT_THAT(insert.new_tuple[0], FieldsAre(CellKind::null, ""));
  EXPECT_THAT(insert.new_tuple[1], FieldsAre(CellKind::unchanged, ""));
  EXPECT_THAT(insert.new_tuple[2], FieldsAre(CellKind::binary, ""));
  EXPECT_EQ(static_cast<const void*>(insert.new_tuple[3].bytes.data()), &bytes.back());

  EXPECT_EQ(parse<Update>(wire::update(5, {wire::text("new")})).old_kind, OldTuple::none);
  const auto update = parse<Update>(wire::update(5, 'K', {wire::text("old")}, {wire::text("new")}));
  EXPECT_EQ(update.old_kind, OldTuple::key);
  EXPECT_EQ(update.old_tuple[0].bytes, "old");
  EXPECT_EQ(update.new_tuple[0].bytes, "new");
  EXPECT_EQ(parse<Delete>(wire::remove(5, 'O', {})).old_kind, OldTuple::full);
  EXPECT_THAT(parse<Truncate>(wire::truncate({5, 6}, 1)), FieldsAre(Xid{}, true, false, ElementsAre(5, 6)));
  EXPECT_THAT(parse<Truncate>(wire::truncate({5}, 2)), FieldsAre(Xid{}, false, true, ElementsAre(5)));
  EXPECT_THAT(parse<LogicalMessage>(wire::logical_message(true, 4, "p", "c")),
              FieldsAre(Xid{}, true, Lsn{4}, "p", "c"));
}

TEST_F(PgoutputParser, ReadsATransactionIdOnlyWithinAStreamBlock) {
  const auto sender = [&](const std::string& message) {
    return std::visit(
        [](const auto& parsed) {
          if constexpr (requires { parsed.xid; }) return parsed.xid;
          return Xid{1};
        },
        parser.parse(message));
  };
  for (const std::string& message : streamable_messages()) {
    parser.parse(wire::stream_start(7, false));
    EXPECT_EQ(sender(wire::streamed(8, message)), Xid{8});
    parser.parse(wire::stream_stop());
    EXPECT_EQ(sender(message), Xid{});
  }
}

TEST_F(PgoutputParser, RefusesEveryMessageThatIsCutShortOrTooLong) {
  std::vector<std::string> messages = streamable_messages();
  messages.insert(messages.end(), {wire::begin(1), wire::commit(), wire::stream_start(1, true), wire::stream_commit(1),
                                   wire::stream_abort(1, 2), wire::message('O').int64(1).name("o")});
  for (const char tag : {'b', 'P', 'p', 'K', 'r'}) messages.push_back(wire::two_phase(tag, 1, "gid"));
  for (const std::string& message : messages) {
    for (std::size_t size = 0; size < message.size(); ++size) expect_refused(message.substr(0, size));
    expect_refused(message + "x");
  }
}

TEST_F(PgoutputParser, RefusesHostileFields) {
  expect_refused("?", "no message starts that way");
  expect_refused(wire::begin(1, 1, INT64_MAX), "out of range");
  expect_refused(wire::truncate({1}, 4), "unknown flags");
  expect_refused(wire::relation(1, "t", {}, 'x'), "in place of");
  expect_refused(wire::insert(1, {"x"}), "in place of");
  expect_refused(wire::remove(1, 'N', {}), "in place of");
  expect_refused(wire::message('T').int32(-1).int8(0), "ends too early");
  expect_refused(wire::message('I').int32(1).raw("N").int16(-1), "ends too early");
  expect_refused(wire::insert(1, {wire::message('t').int32(-1)}), "ends too early");
}

TEST_F(PgoutputParser, RefusesStreamBlocksThatDoNotPair) {
  expect_refused(wire::stream_stop(), "no stream block");
  parser.parse(wire::stream_start(1, true));
  expect_refused(wire::stream_start(2, true), "another stream block");
  parse<StreamStop>(wire::stream_stop());
}

}  // namespace
}  // namespace rowtide::test

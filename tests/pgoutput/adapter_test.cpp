// What the source adapter yields, and when.
#include "support/adapter.hpp"

#include "support/process.hpp"

namespace rowtide::test::adapter {
namespace {

using namespace pgoutput;
using testing::ElementsAre;
using testing::IsEmpty;
using Inputs = std::vector<Decoded>;

const RelationPtr orders_relation = table({"id", "note"}, {0});
constexpr Instant noon{std::chrono::hours{12}};
constexpr Begin begin{.final_lsn = Lsn{50}, .committed_at = noon, .xid = Xid{10}};
constexpr Commit commit{.commit_lsn = Lsn{50}, .end_lsn = Lsn{60}, .committed_at = noon};
constexpr StreamStart first_block{Xid{10}, true};
constexpr StreamStart next_block{Xid{10}, false};
constexpr StreamStop stop;
constexpr StreamCommit stream_commit{.xid = Xid{10}};

Change order(int id, std::uint32_t xid = 0, const std::string& note = "x") {
  return insert(orders_relation, {number(id), Value::text(note)}, xid);
}

std::vector<Normalized> run(const Inputs& inputs) { return SourceAdapter().normalize_many(inputs); }

Metadata metadata_of(const Decoded& decoded, const MetadataBuilder& builder = {}) {
  const Inputs inputs{decoded};
  return std::get<ChangeEvent>(SourceAdapter({.metadata_builder = builder}).normalize_many(inputs).at(0)).metadata();
}

TEST(Adapter, AChangeOutsideATransactionIsYieldedAtOnce) {
  const Decoded update =
      change(orders_relation, Operation::update, {number(1), Value::absent()}, {number(2), Value::text("x")});
  const auto result = SourceAdapter().normalize(update, Lsn{5});
  if (!result) FAIL();
  const auto& event = std::get<ChangeEvent>(*result);
  EXPECT_EQ(event.operation(), Operation::update);
  EXPECT_EQ(event.schema(), "shop");
  EXPECT_EQ(event.table(), "orders");
  EXPECT_EQ(event.relation(), orders_relation);
  EXPECT_EQ(show(event.old_values()), "id=1 note=?");
  EXPECT_EQ(event.new_values().at("note"), Value::text("x"));
  EXPECT_EQ(event.primary_key().find("id"), number(1));
  EXPECT_EQ(event.primary_key().find("note"), std::nullopt);
  EXPECT_THAT([&] { return event.primary_key().at("note"); }, fails_with("no column note"));
  EXPECT_EQ(event.source_position(), Lsn{5});
  EXPECT_EQ(event.transaction_id(), Xid{});
  EXPECT_EQ(event.commit_lsn(), Lsn{});
  EXPECT_EQ(event.sequence_number(), std::nullopt);
  EXPECT_EQ(event.occurred_at(), std::nullopt);
}

TEST(Adapter, ATransactionIsOneEnvelopeWhoseNumbersRestart) {
  const Inputs inputs{begin, order(1), order(2), commit, begin, order(1), order(2), commit};
  std::vector<StreamEvent> placed;
  for (const Decoded& input : inputs) placed.push_back(stream_event(input, Lsn{1 + placed.size() % 4}));
  const auto results = SourceAdapter().normalize_many(placed);
  ASSERT_EQ(results.size(), 2);
  for (const Normalized& result : results) {
    const auto& envelope = std::get<TransactionEnvelope>(result);
    EXPECT_EQ(envelope.transaction_id(), Xid{10});
    EXPECT_EQ(envelope.commit_lsn(), Lsn{50});
    EXPECT_EQ(envelope.end_lsn(), Lsn{60});
    EXPECT_EQ(envelope.committed_at(), noon);
    EXPECT_EQ(envelope.size(), 2);
    EXPECT_EQ(envelope.metadata(),
              (Metadata{{"source", "pgoutput"}, {"pgoutput_event", "Commit"}, {"transaction_end_lsn", "0/3C"}}));
    EXPECT_THAT(keys_in(result), ElementsAre("id=1", "id=2"));
    std::uint64_t seen = 0;
    envelope.for_each([&](const ChangeEvent& event) {
      EXPECT_EQ(event.source_position(), Lsn{seen + 2});
      EXPECT_EQ(event.sequence_number(), seen++);
      EXPECT_EQ(event.transaction_id(), Xid{10});
      EXPECT_EQ(event.commit_lsn(), Lsn{50});
      EXPECT_EQ(event.occurred_at(), noon);
    });
    EXPECT_EQ(seen, 2);
  }
}

TEST(Adapter, AnEmptyTransactionIsAnEmptyEnvelope) { EXPECT_THAT(keys_in(run({begin, commit}).at(0)), IsEmpty()); }

TEST(Adapter, EachResultIsYieldedBeforeMoreIsRead) {
  const Inputs inputs{order(1), begin, order(2), commit, order(3)};
  std::size_t read = 0;
  std::vector<std::size_t> read_at_yield;
  SourceAdapter().each_normalized(
      [&]() -> std::optional<StreamEvent> {
        if (read == inputs.size()) return std::nullopt;
        return stream_event(inputs[read++]);
      },
      [&](const Normalized&) { read_at_yield.push_back(read); });
  EXPECT_THAT(read_at_yield, ElementsAre(1, 4, 5));
}

TEST(Adapter, AMessageThatIsNotTransactionalDoesNotWait) {
  Change message = change(table({"prefix", "content"}), Operation::message, {}, {number(1), number(2)});
  message.transactional = false;
  message.row.position = Lsn{9};
  const auto results = run({begin, message, order(1), commit});
  EXPECT_EQ(std::get<ChangeEvent>(results.at(0)).source_position(), Lsn{9});
  EXPECT_THAT(keys_in(results.at(1)), ElementsAre("id=1"));
}

TEST(Adapter, MetadataNamesTheMessageAndTheUnchangedColumns) {
  const auto facts = [](const char* name) {
    return Metadata{{"source", "pgoutput"}, {"relation_id", 7}, {"pgoutput_event", name}};
  };
  EXPECT_EQ(metadata_of(order(1)), facts("Insert"));
  EXPECT_EQ(metadata_of(change(orders_relation, Operation::remove, {number(1), Value::absent()}, {})), facts("Delete"));
  EXPECT_EQ(metadata_of(change(orders_relation, Operation::truncate, {}, {})), facts("Truncate"));
  Metadata update = facts("Update");
  update["unchanged"] = Lines{"note"};
  EXPECT_EQ(metadata_of(change(orders_relation, Operation::update, {}, {number(1), Value::absent()})), update);
  EXPECT_EQ(metadata_of(change(table({"prefix"}), Operation::message, {}, {number(1)})),
            (Metadata{{"source", "pgoutput"}, {"pgoutput_event", "Message"}}));
}

TEST(Adapter, AMetadataBuilderAddsAndReplacesOnlyWhenAsked) {
  int calls = 0;
  const MetadataBuilder builder = [&](const ChangeEvent& event) {
    ++calls;
    return Metadata{{"source", "mine"}, {"table", std::string(event.table())}};
  };
  EXPECT_TRUE(SourceAdapter({.metadata_builder = builder}).normalize(order(1)));
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(metadata_of(order(1), builder),
            (Metadata{{"source", "mine"}, {"table", "orders"}, {"relation_id", 7}, {"pgoutput_event", "Insert"}}));
}

TEST(Adapter, APendingStreamIsOpenButNotInTransaction) {
  SourceAdapter first;
  first.normalize(first_block);
  SourceAdapter adapter(std::move(first));
  EXPECT_TRUE(adapter.in_transaction());
  adapter.normalize(stop);
  EXPECT_FALSE(adapter.in_transaction());
  EXPECT_EQ(adapter.open_transactions(), 1);
  adapter = SourceAdapter();
  EXPECT_EQ(adapter.open_transactions(), 0);
}

TEST(Adapter, AbortsYieldNothing) {
  EXPECT_THAT(run({first_block, order(1, 10), stop, StreamAbort{Xid{10}, Xid{10}}}), IsEmpty());
  EXPECT_THAT(run({StreamAbort{Xid{10}, Xid{10}}, RollbackPrepared{.xid = Xid{11}}}), IsEmpty());
  const auto results = run({first_block, order(1, 10), order(2, 12), order(3, 11), order(4, 13), stop,
                            StreamAbort{Xid{10}, Xid{13}}, StreamAbort{Xid{10}, Xid{12}}, StreamAbort{Xid{10}, Xid{11}},
                            next_block, order(5, 14), stop, StreamAbort{Xid{10}, Xid{15}}, stream_commit});
  EXPECT_THAT(keys_in(results.at(0)), ElementsAre("id=1", "id=5"));
}

TEST(Adapter, APreparedTransactionWaitsForItsOutcome) {
  const auto results =
      run({BeginPrepare{.xid = Xid{20}}, order(1), Prepare{.xid = Xid{20}}, first_block, order(2, 10), stop,
           StreamPrepare{.xid = Xid{10}}, BeginPrepare{.xid = Xid{30}}, order(3), Prepare{.xid = Xid{30}},
           CommitPrepared{.xid = Xid{10}}, RollbackPrepared{.xid = Xid{30}}, CommitPrepared{.xid = Xid{20}}});
  ASSERT_EQ(results.size(), 2);
  EXPECT_THAT(keys_in(results[0]), ElementsAre("id=2"));
  EXPECT_THAT(keys_in(results[1]), ElementsAre("id=1"));
}

TEST(Adapter, EventsOutOfOrderAreErrors) {
  const std::vector<std::pair<Inputs, std::string>> cases{
      {{begin, order(1)}, "ended inside a transaction"},
      {{first_block, stop}, "ended inside a transaction"},
      {{BeginPrepare{}, Prepare{}}, "ended inside a transaction"},
      {{begin, order(1), begin}, "Begin message is out of place inside transaction 10"},
      {{begin, first_block}, "Stream Start message is out of place"},
      {{begin, Prepare{}}, "Prepare message is out of place"},
      {{first_block, commit}, "Commit message is out of place"},
      {{first_block, stream_commit}, "Stream Commit message is out of place"},
      {{first_block, StreamAbort{}}, "Stream Abort message is out of place"},
      {{commit}, "Commit message arrived outside"},
      {{stop}, "Stream Stop message arrived outside"},
      {{first_block, stop, first_block}, "transaction 10 begins a second time"},
      {{next_block}, "whose start did not"},
      {{stream_commit}, "whose start did not"},
      {{StreamPrepare{}}, "whose start did not"},
      {{CommitPrepared{}}, "whose start did not"},
  };
  for (const auto& bad : cases) EXPECT_THAT([&] { run(bad.first); }, fails_with(bad.second));
}

TEST(Adapter, ATransactionThatLostAChangeIsNeverYielded) {
  SourceAdapter adapter;
  const Decoded keyless = insert(orders_relation, {Value::absent(), Value{}});
  EXPECT_THAT([&] { adapter.normalize(keyless); }, fails_with("lacks the key"));
  adapter.normalize(begin);
  EXPECT_THAT([&] { adapter.normalize(keyless); }, fails_with("lacks the key"));
  EXPECT_THAT([&] { adapter.normalize(commit); }, fails_with("new adapter"));
}

// A directory that is missing shows the moment of the first spill.
TEST(Adapter, TheBudgetHoldsOverAllOpenTransactionsAndNoClosedOne) {
  const TemporaryDirectory scratch;
  SourceAdapter adapter({.memory_budget = 100'000, .spill_folder = scratch / "missing"});
  const Change large = order(1, 0, std::string(60'000, 'x'));
  const Inputs in_turn{begin, large, commit, first_block, large, stop, StreamAbort{Xid{10}, Xid{10}},
                       begin, large, commit};
  EXPECT_EQ(adapter.normalize_many(in_turn).size(), 2);
  const Inputs at_once{StreamStart{Xid{9}, true}, large, stop, begin, large};
  EXPECT_THAT([&] { adapter.normalize_many(at_once); }, fails_with("missing/spool"));
}

TEST(Adapter, ASpilledEnvelopeOutlivesItsAdapterAndLeavesNoFile) {
  const TemporaryDirectory scratch;
  const Inputs inputs{begin, order(1, 0, std::string(300'000, 'x')), order(2), commit};
  const auto results = SourceAdapter({.memory_budget = 0, .spill_folder = scratch.path()}).normalize_many(inputs);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
  EXPECT_THAT(keys_in(results.at(0)), ElementsAre("id=1", "id=2"));
  EXPECT_THAT(keys_in(results.at(0)), ElementsAre("id=1", "id=2"));
}

}  // namespace
}  // namespace rowtide::test::adapter

// Random transactions with nested savepoints read the same whether they come plain or streamed, spilled or not.
#include <deque>

#include "support/adapter.hpp"
#include "support/random.hpp"

namespace rowtide::test::adapter {
namespace {

using namespace pgoutput;

/// One transaction, as the server would send it either way.
class History {
 public:
  History(Random& random, std::uint32_t top) : random_(random), top_(top), last_xid_(top) {
    work_in(top, 0);
    end_block();
  }

  [[nodiscard]] Xid xid() const { return Xid{top_}; }

  std::vector<Change> surviving;
  /// Each is a whole stream block, or an abort.
  std::deque<std::vector<Decoded>> deliveries;

 private:
  /// Returns the ids that a rollback of this level would report, innermost first.
  // NOLINTNEXTLINE(misc-no-recursion): savepoints nest.
  std::vector<std::uint32_t> work_in(std::uint32_t xid, int depth) {
    std::vector<std::uint32_t> ids;
    for (int steps = random_.below(depth == 0 ? 60 : 6); steps > 0; --steps) {
      if (random_.one_in(6)) end_block();
      if (depth == 3 || !random_.one_in(4)) {
        block_.emplace_back(surviving.emplace_back(random_change(xid)));
        continue;
      }
      const std::size_t before = surviving.size();
      const auto inner = work_in(next_xid(), depth + 1);
      if (random_.one_in(2)) {
        ids.insert(ids.end(), inner.begin(), inner.end());
        continue;
      }
      surviving.resize(before);
      end_block();
      for (const std::uint32_t id : inner) deliveries.push_back({StreamAbort{Xid{top_}, Xid{id}}});
    }
    ids.push_back(xid);
    return ids;
  }

  std::uint32_t next_xid() {
    constexpr std::uint32_t first_after_wrap = 3;
    return last_xid_ = std::max(last_xid_ + 1, first_after_wrap);
  }

  Change random_change(std::uint32_t xid) {
    static const std::vector tables{table({"a", "note"}, {0}), table({"id", "note"}, {}, true)};
    const std::string note(static_cast<std::size_t>(random_.below(random_.one_in(5) ? 90'000 : 20)), 'n');
    const Values row{number(random_.below(1'000'000)), Value::text(note)};
    const int kind = random_.below(3);
    Change made = change(tables[random_.one_in(2) ? 0 : 1], static_cast<Operation>(kind), kind == 0 ? Values{} : row,
                         kind == 2 ? Values{} : row, xid);
    made.row.position = Lsn{static_cast<std::uint64_t>(random_.below(1'000'000))};
    return made;
  }

  void end_block() {
    block_.insert(block_.begin(), StreamStart{Xid{top_}, deliveries.empty()});
    block_.emplace_back(StreamStop{});
    deliveries.push_back(std::exchange(block_, {}));
  }

  Random& random_;
  std::uint32_t top_;
  std::uint32_t last_xid_;
  std::vector<Decoded> block_;
};

std::string line(Xid xid, std::uint64_t sequence_number, const Relation& relation, const RowChange& row) {
  return testing::PrintToString(
      std::tuple{static_cast<std::uint32_t>(xid), sequence_number, static_cast<int>(row.operation),
                 static_cast<std::uint64_t>(row.position),
                 std::hash<std::string>{}(show({relation, row.old_values}) + '>' + show({relation, row.new_values}))});
}

Lines read(const std::vector<Decoded>& inputs, std::size_t memory_budget) {
  Lines lines;
  for (const Normalized& result : SourceAdapter({.memory_budget = memory_budget}).normalize_many(inputs)) {
    const auto& envelope = std::get<TransactionEnvelope>(result);
    envelope.for_each([&](const ChangeEvent& event) {
      lines.push_back(line(event.transaction_id(), event.sequence_number().value_or(UINT64_MAX), *event.relation(),
                           event.change()));
    });
    lines.push_back(std::to_string(envelope.size()));
  }
  return lines;
}

class AdapterDelivery : public testing::TestWithParam<int> {};

TEST_P(AdapterDelivery, PlainStreamedAndSpilledReadTheSame) {
  Random random(GetParam());
  std::vector<History> histories;
  std::vector<History*> open;
  for (const std::uint32_t top : {1000U, 2000U, 3000U, UINT32_MAX - 4}) histories.emplace_back(random, top);
  for (History& history : histories) open.push_back(&history);

  std::vector<Decoded> plain;
  std::vector<Decoded> streamed;
  Lines expected;
  while (!open.empty()) {
    const auto chosen = open.begin() + random.below(static_cast<int>(open.size()));
    History& history = **chosen;
    if (!history.deliveries.empty()) {
      streamed.insert(streamed.end(), history.deliveries.front().begin(), history.deliveries.front().end());
      history.deliveries.pop_front();
      continue;
    }
    open.erase(chosen);
    if (random.one_in(5)) {
      streamed.emplace_back(StreamAbort{history.xid(), history.xid()});
      continue;
    }
    streamed.emplace_back(StreamCommit{.xid = history.xid()});
    plain.emplace_back(Begin{.xid = history.xid()});
    std::uint64_t count = 0;
    for (Change& kept : history.surviving) {
      kept.xid = {};
      plain.emplace_back(kept);
      expected.push_back(line(history.xid(), count++, *kept.relation, kept.row));
    }
    plain.emplace_back(Commit{});
    expected.push_back(std::to_string(count));
  }

  for (const std::size_t budget : {0U, 600'000U, 100'000'000U}) {
    EXPECT_EQ(read(plain, budget), expected) << budget;
    EXPECT_EQ(read(streamed, budget), expected) << budget;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, AdapterDelivery, seeds(10));

}  // namespace
}  // namespace rowtide::test::adapter

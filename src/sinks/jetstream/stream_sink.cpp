#include "sinks/jetstream/stream_sink.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "change/fail.hpp"
#include "events/event_sink.hpp"
#include "observe/log.hpp"
#include "pipeline/state_folder.hpp"
#include "sinks/jetstream/feed_writer.hpp"
#include "sinks/jetstream/roster.hpp"
#include "sinks/jetstream/stream_outlet.hpp"

namespace rowtide::jetstream {
namespace {

class StreamSink final : public Sink {
 public:
  /// `owes_recopy` outlasts the attempt.
  StreamSink(const Plan& plan, std::unique_ptr<StreamOutlet> outlet, Metrics& metrics, bool& owes_recopy)
      : plan_(plan),
        owes_recopy_(owes_recopy),
        outlet_(*outlet),
        events_(events::make_sink(plan, std::move(outlet), metrics)),
        feed_(plan, [this](std::string_view bytes) { events_->enclose(bytes); }) {}

  [[nodiscard]] std::string identity() const override { return events_->identity(); }
  [[nodiscard]] SinkTraits traits() const override {
    return {.keeps_tables = true, .emits_events = plan_.format != EventFormat::none};
  }

  Position open(const std::string& source_identity, const std::filesystem::path& state_folder) override {
    outlet_.name_pipeline(pipeline_id(plan_, source_identity));
    const Position stored = events_->open(source_identity, state_folder);
    position_ = stored.text;
    Roster& roster = roster_.emplace(plan_, stored.memo);
    const Asks asks = outlet_.read_asks(roster.asks_up_to());
    if (stored.memo && (owes_recopy_ || asks.new_epoch || outlet_.is_behind_stream())) {
      if (!plan_.copy_rows) fail(ErrorKind::failed, "every table has to be published again. Leave out --no-copy");
      log::info("publishing every table again{}", asks.new_epoch ? ", as a worker has asked" : "");
      events_->start_over();
      roster.make_all_due();
    } else if (!asks.tables.empty()) {
      log::info("publishing {} again, as a worker has asked", fmt::join(asks.tables, ", "));
    }
    roster.make_due(asks.tables);
    roster.note_asks(asks.up_to);
    begin();
    commit({position_}, Durability::now);
    owes_recopy_ = false;
    return {position_, roster.source_memo()};
  }

  Need need(const RelationPtr& relation) override {
    return roster_.value().needs_image(relation) ? Need::everything : Need::changes;
  }

  // A worker takes a table whole, or not at all.
  bool can_load(const RelationPtr& /*relation*/) override { return false; }
  std::unique_ptr<TableLoad> load(const TableHeader& /*header*/, const Position& /*position*/) override {
    throw std::logic_error("a stream takes images, not loads");
  }

  void begin() override { events_->begin(); }

  void define(const TableHeader& header) override {
    if (header.relation->table.empty()) return events_->define(header);
    Roster& roster = roster_.value();
    if (header.coverage == Coverage::image) {
      TableHeader image = header;
      image.replaces = header.replaces || roster.has(*header.relation);
      events_->define_copy(image);
    } else {
      events_->define(header);
    }
    roster.note_sent(header.relation, header.coverage == Coverage::image);
    feed_.define(header);
  }

  void enter(const Transaction& transaction) override {
    events_->enter(transaction);
    feed_.enter();
  }

  void write(const RowBatch& batch) override {
    events_->write(batch);
    feed_.write(batch);
  }

  void commit(const Position& position, Durability durability) override {
    feed_.commit();
    position_ = position.text;
    events_->commit({position_, roster_.value().take_memo(position.memo)}, durability);
  }

  void abort() override { events_->abort(); }

  /// Workers would wait for ever for an image of a table that the source no longer has.
  void caught_up() override {
    const std::vector<std::string> gone = plan_.copy_rows ? roster_.value().take_unseen() : std::vector<std::string>{};
    if (gone.empty()) return;
    begin();
    for (const std::string& table : gone) feed_.retire(table);
    commit({position_}, Durability::now);
  }

  void check(std::chrono::milliseconds /*lag*/) override {
    outlet_.check();
    const std::uint64_t answered = roster_.value().asks_up_to();
    if (outlet_.read_asks(answered).up_to != answered) fail(ErrorKind::stale, "a worker asks for tables");
  }

  std::vector<std::string> migrate(const std::string& source_identity, const std::vector<RelationPtr>& relations,
                                   bool dry_run) override {
    return events_->migrate(source_identity, relations, dry_run);
  }

  std::uint64_t quarantined() override { return 0; }

 private:
  const Plan& plan_;
  bool& owes_recopy_;
  StreamOutlet& outlet_;
  std::unique_ptr<events::EventSink> events_;
  FeedWriter feed_;
  std::optional<Roster> roster_;
  std::string position_;
};

}  // namespace

std::function<std::unique_ptr<Sink>()> sink_maker(const Plan& plan, Metrics& metrics) {
  return [&plan, &metrics, owes_recopy = std::make_shared<bool>(plan.recopy)] {
    return std::make_unique<StreamSink>(plan, std::make_unique<StreamOutlet>(plan), metrics, *owes_recopy);
  };
}

std::optional<std::string> get_source_memo(const Plan& plan, const std::optional<std::string>& stored_memo) {
  return Roster(plan, stored_memo).source_memo();
}

}  // namespace rowtide::jetstream

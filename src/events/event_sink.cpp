#include "events/event_sink.hpp"

#include <stdexcept>
#include <utility>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "events/checkpoint.hpp"
#include "events/outbox.hpp"
#include "events/recorder.hpp"
#include "observe/log.hpp"

namespace rowtide::events {
namespace {

constexpr std::size_t most_waiting_bytes = 1 * mebibyte;

class OutletSink final : public EventSink {
 public:
  OutletSink(const Plan& plan, std::unique_ptr<Outlet> outlet, Metrics& metrics)
      : plan_(plan), metrics_(metrics), outlet_(std::move(outlet)) {}
  OutletSink(const OutletSink&) = delete;
  OutletSink& operator=(const OutletSink&) = delete;

  /// Readers may have seen the commits that were not yet durable, so those are kept.
  ~OutletSink() override {
    try {
      outlet_->retract();
      if (unsaved_) save();
    } catch (const std::exception& error) {
      log::debug("the next run goes back to the last checkpoint: {}", error.what());
    }
  }

  [[nodiscard]] std::string identity() const override { return outlet_->identity(); }
  [[nodiscard]] SinkTraits traits() const override {
    return {.rewinds = outlet_->traits().rewinds, .emits_events = true};
  }

  Position open(const std::string& source_identity, const std::filesystem::path& state_folder) override {
    checkpoint_path_ = state_folder / checkpoint_file;
    outbox_ = std::make_unique<Outbox>(state_folder / "outbox");
    recorder_ = std::make_unique<Recorder>(
        plan_.format, source_identity, outlet_->traits(),
        [this](const Record& record) { recorder_->from_log() ? outlet_->send(record) : outbox_->add(record); });

    const auto stored =
        std::filesystem::exists(checkpoint_path_) ? Checkpoint::read(checkpoint_path_) : Checkpoint::fresh();
    const bool intact = stored && outbox_->holds(stored->outbox_size);
    if (!intact && !plan_.recopy) {
      fail(ErrorKind::failed, "the state in {} is damaged. Run with --recopy to deliver every row again",
           state_folder.string());
    }
    if (stored) checkpoint_ = *stored;
    const std::optional<std::string> mismatch = outlet_->open(checkpoint_.outlet_mark);
    if (mismatch && !plan_.recopy) fail_unexplained(*mismatch);
    if (mismatch || !intact) {
      outlet_->start_over();
      checkpoint_ = Checkpoint::fresh();
      checkpoint_.follows_unknown = true;
    }
    // The state directory may be new because the earlier one was lost.
    if (plan_.recopy && checkpoint_.position.text.empty()) checkpoint_.follows_unknown = true;
    save_outlet_mark();
    send_outbox();
    for (const auto& known : checkpoint_.tables) metrics_.count(label(plan_, known.first), {});
    return checkpoint_.position;
  }

  Need need(const RelationPtr& relation) override {
    if (const auto newer = needs_.find(name_of(*relation)); newer != needs_.end()) return newer->second;
    const auto known = checkpoint_.tables.find(name_of(*relation));
    return known != checkpoint_.tables.end() ? known->second : Need::everything;
  }

  bool can_load(const RelationPtr& /*relation*/) override { return true; }

  std::unique_ptr<TableLoad> load(const TableHeader& header, const Position& position) override {
    if (replaces_rows(header)) {
      begin();
      TableHeader replacement = header;
      replacement.replaces = true;
      announce(replacement, true);
      needs_[name_of(*header.relation)] = Need::everything;
      commit(position, Durability::now);
    }
    table_of(header.relation).copying = true;
    return std::make_unique<Load>(*this, name_of(*header.relation));
  }

  void begin() override {
    commit_pieces();
    check({});
    if (!recorder_->from_log()) recorder_->enter_pass(checkpoint_.history, checkpoint_.transactions + 1);
  }

  void define(const TableHeader& header) override {
    // A source with no log makes its first copy through load(). Its images are of tables that are new or rebuilt.
    if (header.coverage == Coverage::image && recorder_->from_log()) return define_copy(header);
    announce(header, false);
  }

  void define_copy(const TableHeader& header) override { announce(header, true); }

  void start_over() override {
    outlet_->start_over();
    checkpoint_.history = Checkpoint::fresh().history;
  }

  void enclose(std::string_view bytes) override { outbox_->add({.text = bytes, .kind = Record::Kind::enclosure}); }

  void enter(const Transaction& transaction) override { recorder_->enter(transaction); }

  void write(const RowBatch& batch) override {
    for (std::size_t index = 0; index < batch.size(); ++index) add(table_of(batch.relation(index)), batch[index]);
  }

  void commit(const Position& position, Durability durability) override {
    recorder_->finish();
    const std::uint64_t stored = outbox_->flush();
    if (stored != 0 && !plan_.ephemeral) outbox_->sync();
    checkpoint_.outlet_mark = outlet_->flush();
    checkpoint_.outbox_size = stored;
    checkpoint_.transactions += stored != 0 ? 1 : 0;
    checkpoint_.position.advance_to(position);
    for (const auto& [name, need] : std::exchange(needs_, {})) checkpoint_.tables[name] = need;

    unsaved_ = true;
    if (stored != 0 || durability == Durability::now) save();
    if (stored != 0) send_outbox();
    for (Table* table : std::exchange(written_, {})) metrics_.count(table->label, std::exchange(table->rows, {}));
  }

  void abort() override { throw std::logic_error("an event sink keeps no tables, and cannot abort"); }

  void check(std::chrono::milliseconds /*lag*/) override {
    if (!outlet_->was_replaced()) return;
    if (unsaved_) save();
    if (const auto mismatch = outlet_->open(checkpoint_.outlet_mark)) fail_unexplained(*mismatch);
    save_outlet_mark();
  }

  std::vector<std::string> migrate(const std::string& /*source_identity*/,
                                   const std::vector<RelationPtr>& /*relations*/, bool /*dry_run*/) override {
    fail(ErrorKind::usage, "a stream of events has no tables to migrate. Give a PostgreSQL URL as the target");
  }

  std::uint64_t quarantined() override { return 0; }

 private:
  struct Table {
    Recorder::Table records;
    std::string label;
    bool keeps_deleted = false;
    bool copying = false;
    RowCounts rows;
  };

  /// Each piece is a commit of its own, but for small ones: those wait for company.
  class Load final : public TableLoad {
   public:
    Load(OutletSink& sink, TableName name) : sink_(sink), name_(std::move(name)) {}

    void write(const RowBatch& inserts, const Position& position) override {
      land(inserts, Need::rest_of_load, position);
    }
    void suspend() override { sink_.commit_pieces(); }
    void finish(const Position& position) override { land({}, Need::changes, position); }

   private:
    void land(const RowBatch& inserts, Need need, const Position& position) {
      if (!sink_.pieces_end_) sink_.begin();
      sink_.write(inserts);
      sink_.needs_[name_] = need;
      if (!sink_.pieces_end_) sink_.pieces_end_.emplace();
      sink_.pieces_end_->advance_to(position);
      sink_.pieces_bytes_ += inserts.byte_size();
      if (sink_.pieces_bytes_ >= most_waiting_bytes) sink_.commit_pieces();
    }

    OutletSink& sink_;
    TableName name_;
  };

  void commit_pieces() {
    pieces_bytes_ = 0;
    if (const auto position = std::exchange(pieces_end_, std::nullopt)) commit(*position, Durability::now);
  }

  Table& table_of(const RelationPtr& relation) {
    if (last_used_ != nullptr && last_used_->records.relation == relation) return *last_used_;
    auto found = tables_.find(std::tie(relation->schema, relation->table));
    if (found == tables_.end()) {
      Table table{.records = recorder_->prepare(relation),
                  .label = label(plan_, name_of(*relation)),
                  .keeps_deleted = plan_.rules_of(*relation).deletes == Deletes::keep};
      metrics_.count(table.label, {});
      found = tables_.emplace(name_of(*relation), std::move(table)).first;
    }
    last_used_ = &found->second;
    if (last_used_->records.relation != relation) last_used_->records = recorder_->prepare(relation);
    return *last_used_;
  }

  /// Whether a consumer may have rows of the table that a full snapshot has to replace.
  bool replaces_rows(const TableHeader& header) {
    if (header.replaces || header.coverage != Coverage::image) return header.replaces;
    const TableName name = name_of(*header.relation);
    return checkpoint_.follows_unknown || checkpoint_.tables.contains(name) || needs_.contains(name) ||
           outlet_->has_events(name);
  }

  void announce(const TableHeader& header, bool copying) {
    for (const auto& [schema, name] : header.former_names) {
      Relation former = *header.relation;
      std::tie(former.schema, former.table) = std::tie(schema, name);
      Table& former_table = table_of(std::make_shared<const Relation>(std::move(former)));
      former_table.copying = copying;
      add(former_table, {.operation = Operation::truncate});
    }
    Table& table = table_of(header.relation);
    table.copying = copying;
    if (replaces_rows(header)) add(table, {.operation = Operation::truncate});
    needs_[name_of(*header.relation)] = Need::changes;
  }

  void add(Table& table, const RowChange& change) {
    if (change.operation == Operation::truncate && table.keeps_deleted) return;
    recorder_->add(table.records, change, table.copying);
    if (change.operation > Operation::remove) return;
    if (table.rows.written() == 0) written_.push_back(&table);
    if (change.operation == Operation::insert) ++table.rows.inserted;
    if (change.operation == Operation::update) ++table.rows.updated;
    if (change.operation == Operation::remove) ++table.rows.deleted;
  }

  void send_outbox() {
    if (checkpoint_.outbox_size != 0) {
      outbox_->send(checkpoint_.outbox_size, *outlet_);
      checkpoint_.outbox_size = 0;
      save_outlet_mark();
    }
    outbox_->clear();
  }

  /// After an open, this must come before any record, or a crash would leave some that no checkpoint explains.
  void save_outlet_mark() {
    checkpoint_.outlet_mark = outlet_->flush();
    save();
  }

  void save() {
    // A sync that failed is never tried again: the system may have dropped the pages, and would then report success.
    unsaved_ = false;
    if (!plan_.ephemeral) outlet_->sync();
    checkpoint_.write(checkpoint_path_, plan_.ephemeral ? Durability::later : Durability::now);
  }

  [[noreturn]] static void fail_unexplained(const std::string& mismatch) {
    fail(ErrorKind::failed, "{}, or run with --recopy to append every row again", mismatch);
  }

  const Plan& plan_;
  Metrics& metrics_;
  std::unique_ptr<Outlet> outlet_;
  std::unique_ptr<Outbox> outbox_;
  std::unique_ptr<Recorder> recorder_;

  std::filesystem::path checkpoint_path_;
  /// As of the last commit.
  Checkpoint checkpoint_;
  bool unsaved_ = false;

  std::map<TableName, Table, std::less<>> tables_;
  Table* last_used_ = nullptr;
  /// Of the commit in the making.
  std::map<TableName, Need> needs_;
  std::vector<Table*> written_;
  std::optional<Position> pieces_end_;
  std::size_t pieces_bytes_ = 0;
};

}  // namespace

std::unique_ptr<EventSink> make_sink(const Plan& plan, std::unique_ptr<Outlet> outlet, Metrics& metrics) {
  return std::make_unique<OutletSink>(plan, std::move(outlet), metrics);
}

}  // namespace rowtide::events

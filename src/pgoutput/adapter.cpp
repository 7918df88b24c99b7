#include "rowtide/pgoutput/adapter.hpp"

#include <cstdint>
#include <string_view>

#include "change/fail.hpp"
#include "pgoutput/adapter_keys.hpp"
#include "pgoutput/adapter_metadata.hpp"
#include "pgoutput/adapter_transactions.hpp"

namespace rowtide::pgoutput {

class SourceAdapter::State {
 public:
  using Result = std::optional<Normalized>;

  explicit State(AdapterOptions& options)
      : keys_(std::move(options.primary_key_resolver)),
        metadata_(metadata_source(std::move(options.metadata_builder))),
        open_(options.memory_budget, std::move(options.spill_folder)) {}

  Result push(const StreamEvent& input) {
    if (spoilt_) fail(ErrorKind::usage, "the adapter failed inside a transaction. Replay it into a new adapter");
    // It stays set only if something throws.
    spoilt_ = in_transaction();
    position_ = input.source_position;
    Result result = std::visit([this](const auto& event) { return take(event); }, input.event);
    spoilt_ = false;
    return result;
  }

  [[nodiscard]] bool in_transaction() const { return block_ != Block::none; }
  [[nodiscard]] std::size_t open_transactions() const { return open_.size(); }

 private:
  /// What the events are arriving within.
  enum class Block : std::uint8_t { none, transaction, stream, prepare };
  using Transaction = OpenTransactions::Transaction;

  Result take(const Change& change) {
    const RelationPtr& relation = keys_.keyed_relation(change);
    RowChange row = change.row;
    if (position_ != Lsn{}) row.position = position_;
    if (!in_transaction() || !change.transactional) return ChangeEvent(relation, row, metadata_);
    open_.add(*current_, change.xid, relation, row);
    return {};
  }

  Result take(const Begin& begin) {
    require(Block::none, "Begin");
    return enter(Block::transaction, open_.open(begin.xid));
  }

  Result take(const Commit& commit) {
    require(Block::transaction, "Commit");
    block_ = Block::none;
    return envelope(*current_, commit);
  }

  Result take(const StreamStart& start) {
    require(Block::none, "Stream Start");
    return enter(Block::stream, start.first_segment ? open_.open(start.xid) : pending(start.xid, "Stream Start"));
  }

  Result take(const StreamStop&) { return leave(Block::stream, "Stream Stop"); }

  Result take(const StreamCommit& commit) { return envelope(pending(commit.xid, "Stream Commit"), commit); }

  Result take(const StreamAbort& abort) { return discard(abort.xid, abort.subxid, "Stream Abort"); }

  Result take(const BeginPrepare& begin) {
    require(Block::none, "Begin Prepare");
    return enter(Block::prepare, open_.open(begin.xid));
  }

  Result take(const Prepare&) { return leave(Block::prepare, "Prepare"); }

  Result take(const StreamPrepare& prepare) {
    pending(prepare.xid, "Stream Prepare");
    return {};
  }

  Result take(const CommitPrepared& commit) { return envelope(pending(commit.xid, "Commit Prepared"), commit); }

  Result take(const RollbackPrepared& rollback) { return discard(rollback.xid, rollback.xid, "Rollback Prepared"); }

  void require(Block block, std::string_view message) const {
    if (block_ == block) return;
    if (!in_transaction()) fail(ErrorKind::malformed, "a {} message arrived outside any transaction", message);
    fail(ErrorKind::malformed, "a {} message is out of place inside transaction {}", message,
         static_cast<std::uint32_t>(current_->xid));
  }

  Result enter(Block block, Transaction& transaction) {
    block_ = block;
    current_ = &transaction;
    return {};
  }

  Result leave(Block block, std::string_view message) {
    require(block, message);
    block_ = Block::none;
    return {};
  }

  /// A transaction whose earlier part has arrived. To go on without that would drop its changes.
  Transaction& pending(Xid xid, std::string_view message) {
    require(Block::none, message);
    if (Transaction* transaction = open_.find(xid)) return *transaction;
    fail(ErrorKind::malformed, "a {} message arrived for transaction {}, whose start did not", message,
         static_cast<std::uint32_t>(xid));
  }

  /// The server also reports the end of transactions that it never sent, and nothing is lost by those.
  Result discard(Xid xid, Xid part, std::string_view message) {
    require(Block::none, message);
    Transaction* transaction = open_.find(xid);
    if (transaction == nullptr) return {};
    if (part == xid) {
      open_.close(*transaction);
    } else {
      open_.roll_back(*transaction, part);
    }
    return {};
  }

  template <typename AnyCommit>
  Result envelope(Transaction& transaction, const AnyCommit& commit) {
    const CommitRecord record{transaction.xid, commit.commit_lsn, commit.end_lsn, commit.committed_at};
    return TransactionEnvelope(record, open_.close(transaction), metadata_);
  }

  KeyChooser keys_;
  std::shared_ptr<const MetadataSource> metadata_;
  OpenTransactions open_;
  Block block_ = Block::none;
  /// Meaningful only within a block.
  Transaction* current_ = nullptr;
  /// That of the event in hand.
  Lsn position_{};
  bool spoilt_ = false;
};

SourceAdapter::SourceAdapter(AdapterOptions options) : state_(std::make_unique<State>(options)) {}
SourceAdapter::SourceAdapter(SourceAdapter&&) noexcept = default;
SourceAdapter& SourceAdapter::operator=(SourceAdapter&&) noexcept = default;
SourceAdapter::~SourceAdapter() = default;

std::optional<Normalized> SourceAdapter::push(const StreamEvent& input) { return state_->push(input); }

void SourceAdapter::finish() const {
  if (open_transactions() == 0) return;
  fail(ErrorKind::malformed, "the input ended inside a transaction ({} still open)", open_transactions());
}

bool SourceAdapter::in_transaction() const { return state_->in_transaction(); }

std::size_t SourceAdapter::open_transactions() const { return state_->open_transactions(); }

}  // namespace rowtide::pgoutput

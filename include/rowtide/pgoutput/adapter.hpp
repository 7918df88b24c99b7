/// \file
/// The source adapter: from decoded events to change events and whole transactions.
#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <variant>
#include <vector>

#include "rowtide/change_event.hpp"
#include "rowtide/pgoutput/decoder.hpp"
#include "rowtide/pgoutput/resolver.hpp"

namespace rowtide::pgoutput {

/// How a SourceAdapter finds keys, describes events and buffers transactions.
struct AdapterOptions {
  /// Optional. With one, a column `id` is never taken for the key unasked.
  PrimaryKeyResolver primary_key_resolver;
  /// Optional. Its facts are added to each event's, and replace those of the same name.
  MetadataBuilder metadata_builder;
  /// Bytes of changes that all open transactions together keep in memory. Less than 64 KiB counts as that.
  std::size_t memory_budget = std::size_t{32} << 20U;
  /// Where the rest goes, in files that have no name. If empty, the system's temporary folder.
  std::filesystem::path spill_folder;
};

/// A change outside any transaction, which is a view of the input; or a transaction, which owns its changes.
using Normalized = std::variant<ChangeEvent, TransactionEnvelope>;

/// A decoded event and where it was logged. It refers to the event, and does not copy it.
struct StreamEvent {
  const Decoded& event;   ///< What the decoder gave.
  Lsn source_position{};  ///< Becomes ChangeEvent::source_position(), unless it is zero.
};

/// Attaches a position to `decoded`, which must outlive the result.
inline StreamEvent stream_event(const Decoded& decoded, Lsn source_position = {}) { return {decoded, source_position}; }

/// Gathers the events of one stream into transactions, and gives each change its key. For one thread at a time.
class SourceAdapter {
 public:
  /// An adapter with no transaction open.
  explicit SourceAdapter(AdapterOptions options = {});
  /// Takes over the other's open transactions.
  SourceAdapter(SourceAdapter&& other) noexcept;
  /// Takes over the other's open transactions.
  SourceAdapter& operator=(SourceAdapter&& other) noexcept;
  /// Discards the transactions that are still open.
  ~SourceAdapter();

  /// Takes the next event. A commit gives its transaction, a change outside a transaction gives itself, and all else
  /// gives nothing. Throws an Error for an event out of order, a missing key column, or a failure to spill.
  /// After an error inside a transaction it refuses every event, since that transaction would lack a change.
  std::optional<Normalized> push(const StreamEvent& input);
  /// Says that the input has ended. Throws an Error if there are open_transactions().
  void finish() const;

  /// True between a begin and its commit or prepare, and inside a stream block.
  [[nodiscard]] bool in_transaction() const;
  /// How many transactions await their outcome, streamed and prepared ones included.
  [[nodiscard]] std::size_t open_transactions() const;

  /// As push(), for one decoded event.
  std::optional<Normalized> normalize(const Decoded& decoded, Lsn source_position = {}) {
    return push(stream_event(decoded, source_position));
  }

  /// All that a finite range of Decoded or StreamEvent gives. It must end outside any transaction.
  template <std::ranges::input_range Inputs>
  std::vector<Normalized> normalize_many(Inputs&& inputs) {
    std::vector<Normalized> results;
    each_normalized(std::forward<Inputs>(inputs), [&](Normalized result) { results.push_back(std::move(result)); });
    return results;
  }

  /// Reads a range of Decoded or StreamEvent, which need not end, and yields each result before it reads on.
  template <std::ranges::input_range Inputs, std::invocable<Normalized> Yield>
  void each_normalized(Inputs&& inputs, Yield&& yield) {
    for (const auto& input : inputs) forward_to(yield, StreamEvent{input});
    finish();
  }

  /// The same for a function that gives a `std::optional<StreamEvent>` on each call, empty at the end.
  template <std::invocable Next, std::invocable<Normalized> Yield>
  void each_normalized(Next&& next, Yield&& yield) {
    while (const std::optional<StreamEvent> input = next()) forward_to(yield, *input);
    finish();
  }

 private:
  class State;

  template <typename Yield>
  void forward_to(Yield& yield, const StreamEvent& input) {
    if (auto result = push(input)) yield(std::move(*result));
  }

  std::unique_ptr<State> state_;
};

}  // namespace rowtide::pgoutput

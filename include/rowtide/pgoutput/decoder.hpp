/// \file
/// The decoder: from parsed messages to typed changes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "rowtide/pgoutput/messages.hpp"
#include "rowtide/pgoutput/types.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide::pgoutput {

/// One decoded insert, update, delete, truncate of one table, or logical message.
struct Change {
  /// A new one follows each Relation message. Its key is the flagged columns, or empty under a full identity.
  RelationPtr relation;
  /// An old key has Value::absent() outside the key. So has a large value that was not sent, unless the old row has it.
  RowChange row;
  /// Within a stream block, the transaction or subtransaction that made it.
  Xid xid{};
  /// False for a message that was sent outside any transaction.
  bool transactional = true;
  /// The key's columns, for a caller that knows them better than the relation does.
  std::vector<std::string> key_columns;
  /// Holds the values, if the change came from keep().
  std::shared_ptr<const RowBatch> storage;
};

/// A change, or a boundary of a transaction.
using Decoded = std::variant<Change, Begin, Commit, StreamStart, StreamStop, StreamCommit, StreamAbort, BeginPrepare,
                             Prepare, CommitPrepared, RollbackPrepared, StreamPrepare>;

/// A copy that stays valid after the decoder has moved on, and the message's bytes have gone.
Decoded keep(const Decoded& event);

/// Remembers the relations and types of one stream, and types its rows.
class Decoder {
 public:
  /// Without `lookup`, a type that is not built in is Type::other, unless it is a domain over one that is.
  explicit Decoder(TypeLookup lookup = {});
  /// Takes over all that the other remembers.
  Decoder(Decoder&& other) noexcept;
  /// Takes over all that the other remembers.
  Decoder& operator=(Decoder&& other) noexcept;
  /// Frees the values of the last call.
  ~Decoder();

  /// The events in a message: none for a relation, type or origin, and one for each table of a truncate. They are
  /// valid until the next call, for as long as the message's bytes are. Throws an Error of the kind `malformed`.
  std::span<const Decoded> decode(const Message& message);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace rowtide::pgoutput

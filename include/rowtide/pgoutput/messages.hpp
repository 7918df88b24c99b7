/// \file
/// The messages of pgoutput's protocol versions 1 to 4. Every view points into the parsed bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rowtide/lsn.hpp"
#include "rowtide/pgoutput/types.hpp"
#include "rowtide/value.hpp"

namespace rowtide::pgoutput {

/// A committed transaction begins.
struct Begin {
  Lsn final_lsn{};       ///< Where its commit record starts.
  Instant committed_at;  ///< When it was committed.
  Xid xid{};             ///< The transaction.
};

/// The transaction of the last Begin ends.
struct Commit {
  std::uint8_t flags = 0;  ///< Always zero.
  Lsn commit_lsn{};        ///< Where the commit record starts.
  Lsn end_lsn{};           ///< Where it ends.
  Instant committed_at;    ///< When it was committed.
};

/// A block of changes begins, from a transaction that is still open.
struct StreamStart {
  Xid xid{};                   ///< The top transaction.
  bool first_segment = false;  ///< Whether this is its first block.
};

/// The block of the last StreamStart ends.
struct StreamStop {};

/// A streamed transaction was committed.
struct StreamCommit {
  Xid xid{};               ///< The top transaction.
  std::uint8_t flags = 0;  ///< Always zero.
  Lsn commit_lsn{};        ///< Where the commit record starts.
  Lsn end_lsn{};           ///< Where it ends.
  Instant committed_at;    ///< When it was committed.
};

/// A streamed transaction, or one of its subtransactions, was rolled back.
struct StreamAbort {
  Xid xid{};                          ///< The top transaction.
  Xid subxid{};                       ///< What was rolled back: `xid`, if all of it.
  std::optional<Lsn> abort_lsn;       ///< Where. Sent only under `streaming = parallel`.
  std::optional<Instant> aborted_at;  ///< When. Sent only under `streaming = parallel`.
};

/// A prepared transaction begins.
struct BeginPrepare {
  Lsn prepare_lsn{};    ///< Where its prepare record starts.
  Lsn end_lsn{};        ///< Where that ends.
  Instant prepared_at;  ///< When it was prepared.
  Xid xid{};            ///< The transaction.
  std::string gid;      ///< The name that PREPARE TRANSACTION gave it.
};

/// The changes of the last BeginPrepare end. A CommitPrepared or RollbackPrepared comes later.
struct Prepare {
  std::uint8_t flags = 0;  ///< Always zero.
  Lsn prepare_lsn{};       ///< Where the prepare record starts.
  Lsn end_lsn{};           ///< Where it ends.
  Instant prepared_at;     ///< When it was prepared.
  Xid xid{};               ///< The transaction.
  std::string gid;         ///< The name that PREPARE TRANSACTION gave it.
};

/// A prepared transaction was committed.
struct CommitPrepared {
  std::uint8_t flags = 0;  ///< Always zero.
  Lsn commit_lsn{};        ///< Where the commit record starts.
  Lsn end_lsn{};           ///< Where it ends.
  Instant committed_at;    ///< When it was committed.
  Xid xid{};               ///< The transaction.
  std::string gid;         ///< The name that PREPARE TRANSACTION gave it.
};

/// A prepared transaction was rolled back.
struct RollbackPrepared {
  std::uint8_t flags = 0;  ///< Always zero.
  Lsn prepare_end_lsn{};   ///< Where the prepare record ends.
  Lsn end_lsn{};           ///< Where the rollback record ends.
  Instant prepared_at;     ///< When it was prepared.
  Instant rolled_back_at;  ///< When it was rolled back.
  Xid xid{};               ///< The transaction.
  std::string gid;         ///< The name that PREPARE TRANSACTION gave it.
};

/// A streamed transaction was prepared. A CommitPrepared or RollbackPrepared comes later.
struct StreamPrepare {
  std::uint8_t flags = 0;  ///< Always zero.
  Lsn prepare_lsn{};       ///< Where the prepare record starts.
  Lsn end_lsn{};           ///< Where it ends.
  Instant prepared_at;     ///< When it was prepared.
  Xid xid{};               ///< The top transaction.
  std::string gid;         ///< The name that PREPARE TRANSACTION gave it.
};

/// The transaction was replicated to this server from another.
struct Origin {
  Lsn commit_lsn{};       ///< Its commit's place on that server.
  std::string_view name;  ///< The replication origin.
};

/// What an update or delete tells of the old row.
enum class ReplicaIdentity : char {
  primary_key = 'd',  ///< The primary key, if there is one.
  nothing = 'n',      ///< Nothing.
  full = 'f',         ///< All of it.
  index = 'i',        ///< The columns of one unique index.
};

/// One column of a RelationMessage.
struct RelationColumn {
  bool is_key = false;              ///< Whether it is part of the replica identity.
  std::string_view name;            ///< Its name.
  Oid type = 0;                     ///< Its type.
  std::int32_t type_modifier = -1;  ///< Its `atttypmod`.
};

/// Describes a table ahead of its first change, and again after it has been altered.
struct RelationMessage {
  Xid xid{};                                                ///< Within a stream block, the (sub)transaction.
  Oid id = 0;                                               ///< What changes call the table.
  std::string_view schema;                                  ///< Empty for `pg_catalog`.
  std::string_view name;                                    ///< The table's name.
  ReplicaIdentity identity = ReplicaIdentity::primary_key;  ///< What old rows hold.
  std::vector<RelationColumn> columns;                      ///< The published columns.
};

/// Names a type that is not built in, ahead of a relation that uses it. A domain goes by the name of its base type.
struct TypeMessage {
  Xid xid{};                ///< Within a stream block, the (sub)transaction.
  Oid id = 0;               ///< What columns call the type.
  std::string_view schema;  ///< Empty for `pg_catalog`.
  std::string_view name;    ///< The type's name.
};

/// How a cell was sent.
enum class CellKind : char {
  null = 'n',       ///< SQL NULL.
  unchanged = 'u',  ///< A large value that did not change, and was not sent.
  text = 't',       ///< In its type's text form.
  binary = 'b',     ///< In its type's binary form.
};

/// One value of a row, not yet typed.
struct Cell {
  CellKind kind = CellKind::null;  ///< How it was sent.
  std::string_view bytes;          ///< The text or binary form.
};

/// The cells of one row. The list belongs to the Parser, and is valid until its next call.
using Tuple = std::span<const Cell>;

/// What an update or delete holds of the row as it was.
enum class OldTuple : char {
  none = 0,    ///< Nothing: an update that left the key alone.
  key = 'K',   ///< The key, with NULL in every other column.
  full = 'O',  ///< The whole row.
};

/// A new row.
struct Insert {
  Xid xid{};         ///< Within a stream block, the (sub)transaction.
  Oid relation = 0;  ///< The table.
  Tuple new_tuple;   ///< The row.
};

/// A changed row.
struct Update {
  Xid xid{};                           ///< Within a stream block, the (sub)transaction.
  Oid relation = 0;                    ///< The table.
  OldTuple old_kind = OldTuple::none;  ///< What `old_tuple` holds.
  Tuple old_tuple;                     ///< The row as it was.
  Tuple new_tuple;                     ///< The row as it is.
};

/// A removed row.
struct Delete {
  Xid xid{};                          ///< Within a stream block, the (sub)transaction.
  Oid relation = 0;                   ///< The table.
  OldTuple old_kind = OldTuple::key;  ///< What `old_tuple` holds; never OldTuple::none.
  Tuple old_tuple;                    ///< The row as it was.
};

/// Emptied tables.
struct Truncate {
  Xid xid{};                      ///< Within a stream block, the (sub)transaction.
  bool cascade = false;           ///< The statement said CASCADE.
  bool restart_identity = false;  ///< The statement said RESTART IDENTITY.
  std::vector<Oid> relations;     ///< The tables.
};

/// What `pg_logical_emit_message` wrote.
struct LogicalMessage {
  Xid xid{};                   ///< Within a stream block, the (sub)transaction.
  bool transactional = false;  ///< Whether it is part of its transaction.
  Lsn lsn{};                   ///< Its place in the log.
  std::string_view prefix;     ///< Says whom it is for.
  std::string_view content;    ///< Any bytes.
};

/// Any message.
using Message = std::variant<Begin, Commit, Origin, RelationMessage, TypeMessage, Insert, Update, Delete, Truncate,
                             LogicalMessage, StreamStart, StreamStop, StreamCommit, StreamAbort, BeginPrepare, Prepare,
                             CommitPrepared, RollbackPrepared, StreamPrepare>;

}  // namespace rowtide::pgoutput

#include "rowtide/pgoutput/parser.hpp"

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/postgres_time.hpp"
#include "change/text.hpp"

namespace rowtide::pgoutput {
namespace {

/// The fields of one message. Braced initialisers run from left to right, so a struct is read by listing its fields.
class Fields : public ByteReader {
 public:
  Fields(std::string_view bytes, bool in_stream_block) : ByteReader(bytes), in_stream_block_(in_stream_block) {}

  char letter() { return take_int<char>(); }
  Oid oid() { return take_int<Oid>(); }
  Lsn lsn() { return Lsn{take_int<std::uint64_t>()}; }
  Xid xid() { return Xid{take_int<std::uint32_t>()}; }
  Xid xid_if_streamed() { return in_stream_block_ ? xid() : Xid{}; }
  std::string_view sized() { return take(take_int<std::uint32_t>()); }
  bool flag() { return flags(1) != 0; }
  std::string gid() { return std::string(name()); }

  std::uint8_t flags(std::uint8_t known = 0) {
    const auto bits = take_int<std::uint8_t>();
    if ((bits | known) != known) fail(ErrorKind::malformed, "it has the unknown flags {:#04x}", bits);
    return bits;
  }

  Instant time() {
    const std::chrono::microseconds count{take_int<std::int64_t>()};
    if (count > Instant::max() - postgres_day_zero) fail(ErrorKind::malformed, "its time is out of range");
    return postgres_day_zero + count;
  }

  std::string_view name() {
    const std::string_view text = take(rest().find('\0'));
    take(1);
    return text;
  }

  /// One of the letters in `known`, which stand for the values of `Tag`.
  template <typename Tag = char>
  Tag tag(std::string_view known) {
    const char found = letter();
    for (const char candidate : known) {
      if (found == candidate) return static_cast<Tag>(found);
    }
    fail(ErrorKind::malformed, "it has the byte {:#04x} in place of one of \"{}\"", static_cast<std::uint8_t>(found),
         known);
  }

  /// Lists grow as their items are read, so a false count cannot claim memory.
  Tuple tuple(std::vector<Cell>& cells) {
    cells.clear();
    for (auto left = take_int<std::uint16_t>(); left > 0; --left) {
      Cell& cell = cells.emplace_back();
      cell.kind = tag<CellKind>("tbnu");
      if (cell.kind == CellKind::text || cell.kind == CellKind::binary) cell.bytes = sized();
    }
    return cells;
  }

  Tuple new_tuple(std::vector<Cell>& cells) {
    tag("N");
    return tuple(cells);
  }

 private:
  bool in_stream_block_;
};

RelationMessage read_relation(Fields& in) {
  RelationMessage relation{in.xid_if_streamed(), in.oid(), in.name(), in.name(), in.tag<ReplicaIdentity>("dnfi")};
  for (auto left = in.take_int<std::uint16_t>(); left > 0; --left) {
    relation.columns.push_back({in.flag(), in.name(), in.oid(), in.take_int<std::int32_t>()});
  }
  return relation;
}

Update read_update(Fields& in, std::vector<Cell>& old_cells, std::vector<Cell>& new_cells) {
  Update update{in.xid_if_streamed(), in.oid()};
  if (!in.rest().starts_with('N')) {
    update.old_kind = in.tag<OldTuple>("KO");
    update.old_tuple = in.tuple(old_cells);
  }
  update.new_tuple = in.new_tuple(new_cells);
  return update;
}

Truncate read_truncate(Fields& in) {
  constexpr std::uint8_t cascade = 1;
  constexpr std::uint8_t restart_identity = 2;
  const Xid xid = in.xid_if_streamed();
  auto left = in.take_int<std::uint32_t>();
  const std::uint8_t options = in.flags(cascade | restart_identity);
  Truncate truncate{xid, (options & cascade) != 0, (options & restart_identity) != 0};
  for (; left > 0; --left) truncate.relations.push_back(in.oid());
  return truncate;
}

StreamAbort read_stream_abort(Fields& in) {
  StreamAbort abort{in.xid(), in.xid()};
  if (!in.done()) {
    abort.abort_lsn = in.lsn();
    abort.aborted_at = in.time();
  }
  return abort;
}

template <typename TwoPhaseStep>
TwoPhaseStep read_two_phase(Fields& in) {
  return {in.flags(), in.lsn(), in.lsn(), in.time(), in.xid(), in.gid()};
}

Message read_message(Fields& in, std::vector<Cell>& old_cells, std::vector<Cell>& new_cells) {
  switch (in.letter()) {
    case 'B': return Begin{in.lsn(), in.time(), in.xid()};
    case 'C': return Commit{in.flags(), in.lsn(), in.lsn(), in.time()};
    case 'O': return Origin{in.lsn(), in.name()};
    case 'R': return read_relation(in);
    case 'Y': return TypeMessage{in.xid_if_streamed(), in.oid(), in.name(), in.name()};
    case 'I': return Insert{in.xid_if_streamed(), in.oid(), in.new_tuple(new_cells)};
    case 'U': return read_update(in, old_cells, new_cells);
    case 'D': return Delete{in.xid_if_streamed(), in.oid(), in.tag<OldTuple>("KO"), in.tuple(old_cells)};
    case 'T': return read_truncate(in);
    case 'M': return LogicalMessage{in.xid_if_streamed(), in.flag(), in.lsn(), in.name(), in.sized()};
    case 'S': return StreamStart{in.xid(), in.flag()};
    case 'E': return StreamStop{};
    case 'c': return StreamCommit{in.xid(), in.flags(), in.lsn(), in.lsn(), in.time()};
    case 'A': return read_stream_abort(in);
    case 'b': return BeginPrepare{in.lsn(), in.lsn(), in.time(), in.xid(), in.gid()};
    case 'P': return read_two_phase<Prepare>(in);
    case 'K': return read_two_phase<CommitPrepared>(in);
    case 'r': return RollbackPrepared{in.flags(), in.lsn(), in.lsn(), in.time(), in.time(), in.xid(), in.gid()};
    case 'p': return read_two_phase<StreamPrepare>(in);
    default: fail(ErrorKind::malformed, "no message starts that way");
  }
}

}  // namespace

Message Parser::parse(std::string_view bytes) try {
  Fields in(bytes, in_stream_block_);
  Message message = read_message(in, old_cells_, new_cells_);
  if (!in.done()) fail(ErrorKind::malformed, "bytes follow its end");
  const bool starts = std::holds_alternative<StreamStart>(message);
  if (starts || std::holds_alternative<StreamStop>(message)) {
    if (starts == in_stream_block_) fail(ErrorKind::malformed, "{} stream block is open", starts ? "another" : "no");
    in_stream_block_ = starts;
  }
  return message;
} catch (const Error& error) {
  fail(error.kind(), "cannot parse the pgoutput message '{}' of {} bytes: {}", clean_text(bytes.substr(0, 1)),
       bytes.size(), error.what());
}

}  // namespace rowtide::pgoutput

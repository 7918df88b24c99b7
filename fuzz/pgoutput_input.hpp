// What the fuzzer does with one input. The tests replay its corpus through the same code.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "change/bytes.hpp"
#include "rowtide/array.hpp"
#include "rowtide/pgoutput/decoder.hpp"
#include "rowtide/pgoutput/parser.hpp"

namespace rowtide::fuzz {

struct Tally {
  std::size_t events = 0;
  std::size_t refusals = 0;
};

/// The last two bits of an id choose an enum, a domain, an array or nothing, and the others what it is made of.
inline std::optional<pgoutput::TypeFacts> invented_type(pgoutput::Oid type) {
  if (type % 4 == 0) return std::nullopt;
  return pgoutput::TypeFacts{type % 4 == 1 ? type / 4 : 0, type % 4 == 2 ? type / 4 : 0, type % 4 == 3};
}

inline void walk_arrays(const pgoutput::Change& change) {
  const Row row = change.row.row();
  for (std::size_t index = 0; index < row.size(); ++index) {
    const Column& column = change.relation->columns.at(index);
    if (column.type != Type::array || !row[index].has_bytes()) continue;
    ArrayReader reader(row[index].as_bytes(), column.element);
    while (reader.next() != ArrayReader::Step::done) {
    }
  }
}

/// `input` is a sequence of messages, each after its length in two bytes. It goes on after a refused message.
inline Tally decode_all(std::string_view input) {
  pgoutput::Parser parser;
  pgoutput::Decoder decoder(invented_type);
  Tally tally;
  for (ByteReader in(input); in.rest().size() >= sizeof(std::uint16_t);) {
    const std::size_t size = in.take_int<std::uint16_t>();
    const std::string_view taken = in.take(std::min(size, in.rest().size()));
    // In memory of its own, a read past the message's end is one that the sanitizer sees.
    const std::vector<char> bytes(taken.begin(), taken.end());
    try {
      for (const pgoutput::Decoded& event : decoder.decode(parser.parse({bytes.data(), bytes.size()}))) {
        const pgoutput::Decoded kept = pgoutput::keep(event);
        if (const auto* change = std::get_if<pgoutput::Change>(&kept)) walk_arrays(*change);
        ++tally.events;
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::malformed && error.kind() != ErrorKind::stale) throw;
      ++tally.refusals;
    }
  }
  return tally;
}

}  // namespace rowtide::fuzz

/// \file
/// The parser: from bytes to messages.
#pragma once

#include <string_view>
#include <vector>

#include "rowtide/pgoutput/messages.hpp"

namespace rowtide::pgoutput {

/// Parses the messages of one stream, in order: their layout depends on whether a stream block is open.
class Parser {
 public:
  /// `bytes` is one whole message, the payload of an XLogData. The result points into it, and its tuples are valid
  /// until the next call. Throws an Error of the kind `malformed`, and then stays in or out of its stream block.
  Message parse(std::string_view bytes);

 private:
  bool in_stream_block_ = false;
  std::vector<Cell> old_cells_;
  std::vector<Cell> new_cells_;
};

}  // namespace rowtide::pgoutput

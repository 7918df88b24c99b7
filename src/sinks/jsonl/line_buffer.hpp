#pragma once

#include <string>
#include <utility>

#include "change/bytes.hpp"
#include "change/file.hpp"
#include "events/outlet.hpp"

namespace rowtide::jsonl {

/// Gathers records into large writes, each of which ends with a line unless that line is too long to hold.
class LineBuffer {
 public:
  /// Returns whether it is time to write.
  [[nodiscard]] bool add(const events::Record& record) {
    // A line has no key, and so a tombstone would say nothing.
    if (record.text.empty()) return false;
    const bool continues = record.kind == events::Record::Kind::part;
    bytes_ += record.text;
    if (!continues) bytes_ += '\n';
    return bytes_.size() >= (continues ? longest_held_line : write_bytes);
  }

  void write_to(const File& file) {
    if (bytes_.empty()) return;
    file.write(bytes_);
    line_is_open_ = bytes_.back() != '\n';
    bytes_.clear();
  }

  /// Drops what is not yet written. Returns whether what was written ends within a line.
  bool discard() {
    bytes_.clear();
    return std::exchange(line_is_open_, false);
  }

 private:
  static constexpr std::size_t write_bytes = 256 * kibibyte;
  static constexpr std::size_t longest_held_line = 16 * mebibyte;

  std::string bytes_;
  bool line_is_open_ = false;
};

}  // namespace rowtide::jsonl

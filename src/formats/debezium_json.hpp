// Keys and values as the payloads of Debezium's records.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/debezium_value.hpp"
#include "formats/row_json.hpp"
#include "rowtide/row_batch.hpp"

namespace rowtide::formats {

/// What a record's `source` says of the pipeline.
struct DebeziumOrigin {
  /// The prefix of the topics.
  std::string name;
  std::string database;
};

/// What it says of one change. Whatever is zero is written as null.
struct DebeziumFacts {
  std::uint64_t transaction_id = 0;
  Lsn previous_commit{};
  Lsn position{};
  Instant committed_at;
  Instant processed_at;
  bool snapshot = false;
};

/// Encodes the records of one relation.
class DebeziumJson {
 public:
  DebeziumJson(RelationPtr relation, const DebeziumOrigin& origin);

  /// Appends nothing for a change that has no key.
  void append_key(std::string& out, const RowChange& change);
  void append_value(std::string& out, const RowChange& change, const DebeziumFacts& facts);

 private:
  void append_member(std::string& out, std::size_t column, const Value& value);
  void append_before(std::string& out, const RowChange& change);
  void append_after(std::string& out, const RowChange& change);
  void append_source(std::string& out, const DebeziumFacts& facts) const;

  RelationPtr relation_;
  std::vector<std::string> labels_;
  RowConverter converter_;
  std::vector<DebeziumValue> encoders_;
  /// The members of `source` that never change.
  std::string source_head_;
};

}  // namespace rowtide::formats

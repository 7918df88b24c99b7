#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "feed/commit.hpp"

namespace rowtide::jetstream {

/// What goes in front of the bytes that a FeedWriter hands over.
enum class Ending : char { none = '-', commit = 'c', commit_that_renews = 'r' };

/// Writes down what a sink is told, as the commits of a feed.
class FeedWriter {
 public:
  /// Gets an Ending, and then a block.
  using Receiver = std::function<void(std::string_view)>;

  FeedWriter(const Plan& plan, Receiver receiver);

  void define(const TableHeader& header);
  void enter();
  void write(const RowBatch& batch);
  void retire(const std::string& table);
  /// A commit with nothing in it leaves no trace.
  void commit();

 private:
  struct Table {
    TableHeader header;
    std::string shape;
    /// Its number, if the commit with that count has described it.
    std::uint64_t commit = 0;
    std::uint32_t number = 0;
  };

  void start_frame(feed::Frame kind);
  void describe(Table& table);
  void hand_over(Ending ending);

  const Plan& plan_;
  std::string profile_;
  Receiver receiver_;
  std::map<std::tuple<std::string, std::string>, Table, std::less<>> tables_;
  std::uint64_t commit_ = 1;
  std::uint32_t described_ = 0;
  bool is_open_ = false;
  bool renews_ = false;
  std::string block_;
};

}  // namespace rowtide::jetstream

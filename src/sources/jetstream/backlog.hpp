#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "change/file.hpp"
#include "feed/piece.hpp"
#include "rowtide/value.hpp"

namespace rowtide::jetstream {

/// Puts one publisher's pieces together, each byte once, and holds its commits until they are applied.
class Backlog {
 public:
  /// Where and when the stream stored a message.
  struct Receipt {
    std::uint64_t sequence = 0;
    Instant time;
  };

  struct Commit {
    feed::Place end;
    /// Of its first message.
    Receipt receipt;
    /// Among the backlog's own bytes.
    std::uint64_t start = 0;
    std::uint64_t size = 0;
  };

  enum class Fit : std::uint8_t {
    /// It goes on from what is here, or repeats it.
    fits,
    /// It has overtaken one that was lost on the way, and both will come again.
    early,
    /// The stream had the bytes before it, and no longer has.
    after_gap,
  };

  /// `folder` takes what is too large for memory.
  explicit Backlog(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Whatever comes from before `place` has been applied.
  void start_at(feed::Place place) { next_ = place; }
  Fit add(const feed::Piece& piece, Receipt receipt);

  [[nodiscard]] const std::deque<Commit>& commits() const { return commits_; }
  /// Calls `visit` for each block of one of those.
  void read(const Commit& commit, const std::function<void(std::string_view)>& visit) const;
  void drop_first(std::size_t commits);
  /// Of the oldest message that has bytes here.
  [[nodiscard]] std::optional<Receipt> oldest() const;
  [[nodiscard]] bool has_unfinished_commit() const { return open_.size != 0; }

 private:
  void append(std::string_view bytes);
  [[nodiscard]] std::string bytes_at(std::uint64_t offset, std::size_t size) const;

  std::filesystem::path folder_;
  feed::Place next_;
  std::deque<Commit> commits_;
  Commit open_;
  /// The bytes are those of the file, if there is one, and then those in memory.
  std::optional<File> file_;
  std::uint64_t file_size_ = 0;
  std::string memory_;
};

}  // namespace rowtide::jetstream

#include "sources/jetstream/backlog.hpp"

#include <algorithm>
#include <utility>

#include "change/bytes.hpp"

namespace rowtide::jetstream {
namespace {

/// A worker may have a thousand backlogs.
constexpr std::size_t most_in_memory = 128 * kibibyte;

}  // namespace

Backlog::Fit Backlog::add(const feed::Piece& piece, Receipt receipt) {
  if (piece.start.epoch < next_.epoch) return Fit::fits;
  if (piece.start.epoch > next_.epoch) {
    open_ = {.start = file_size_ + memory_.size()};
    next_ = {.epoch = piece.start.epoch};
  }
  if (piece.start.offset > next_.offset) return piece.acknowledged > next_.offset ? Fit::after_gap : Fit::early;
  if (piece.end() <= next_) return Fit::fits;

  const std::string_view bytes = piece.bytes.substr(next_.offset - piece.start.offset);
  append(bytes);
  if (open_.size == 0) open_.receipt = receipt;
  open_.size += bytes.size();
  open_.end = next_ = piece.end();
  if (piece.ends_commit) {
    commits_.push_back(std::exchange(open_, {}));
    open_.start = file_size_ + memory_.size();
  }
  return Fit::fits;
}

void Backlog::read(const Commit& commit, const std::function<void(std::string_view)>& visit) const {
  constexpr std::size_t size_bytes = sizeof(std::uint32_t);
  for (std::uint64_t offset = commit.start; offset < commit.start + commit.size;) {
    const auto size = ByteReader(bytes_at(offset, size_bytes)).take_int<std::uint32_t>();
    visit(bytes_at(offset + size_bytes, size));
    offset += size_bytes + size;
  }
}

void Backlog::drop_first(std::size_t commits) {
  commits_.erase(commits_.begin(), commits_.begin() + static_cast<std::ptrdiff_t>(commits));
  if (!commits_.empty() || open_.size > most_in_memory) return;
  memory_ = bytes_at(open_.start, open_.size);
  memory_.shrink_to_fit();
  file_.reset();
  file_size_ = open_.start = 0;
}

std::optional<Backlog::Receipt> Backlog::oldest() const {
  if (!commits_.empty()) return commits_.front().receipt;
  return has_unfinished_commit() ? std::optional{open_.receipt} : std::nullopt;
}

void Backlog::append(std::string_view bytes) {
  memory_ += bytes;
  if (memory_.size() < most_in_memory) return;
  if (!file_) file_ = File::nameless(folder_);
  file_->write(memory_);
  file_size_ += memory_.size();
  memory_.clear();
}

std::string Backlog::bytes_at(std::uint64_t offset, std::size_t size) const {
  std::string bytes = file_ && offset < file_size_ ? file_->read_at(offset, size) : "";
  if (bytes.size() < size) bytes.append(memory_, offset + bytes.size() - file_size_, size - bytes.size());
  return bytes;
}

}  // namespace rowtide::jetstream

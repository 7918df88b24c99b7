#include "sources/sqlite/snapshot/snapshot.hpp"

#include <algorithm>

#include "change/bytes.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::uint32_t max_readahead_bytes = 128 * kibibyte;
constexpr std::size_t max_cache_bytes = 2 * mebibyte;

std::uint32_t read_page_size(const SnapshotLayout& layout) {
  constexpr std::uint64_t page_size_offset = 16;
  constexpr std::uint32_t default_page_size = 4096;
  if (layout.wal.count != 0) return layout.wal.header.value().page_size;
  std::string bytes = layout.database->read_at(page_size_offset, sizeof(std::uint16_t));
  bytes.resize(sizeof(std::uint16_t));
  const auto stored_size = ByteReader(bytes).take_int<std::uint16_t>();
  const std::uint32_t page_size = stored_size == 1 ? 65'536 : stored_size;
  // SQLite reports a file that is not a database.
  return is_valid_page_size(page_size) ? page_size : default_page_size;
}

}  // namespace

Snapshot::Snapshot(CommitTracker& tracker, ReadMode mode)
    : layout_(tracker.begin_snapshot(mode)),
      tracker_(&tracker),
      page_size_(read_page_size(layout_)),
      byte_count_(layout_.wal.count != 0 ? std::uint64_t{layout_.wal.last_commit.page_count} * page_size_
                                         : get_file_status(*layout_.database).size) {
  // This validates the two sizes: a commit that changes either writes the first page.
  read_page(1);
  for (const PageNumber page : layout_.hot_pages) {
    if (!layout_.wal.by_page.contains(page)) try_read_page(page);
  }
}

std::string_view Snapshot::read_page(PageNumber page) {
  const std::optional<std::string_view> bytes = try_read_page(page);
  if (!bytes) throw SnapshotConflict(tracker_->get_path());
  return *bytes;
}

std::optional<std::string_view> Snapshot::try_read_page(PageNumber page) {
  if (const auto cached = cache_.find(page); cached != cache_.end()) return cached->second;
  const auto bytes = read_from_wal(page).or_else([&] { return read_from_database(page); });
  if (bytes && readahead_count_ <= 2 && cache_.size() * page_size_ < max_cache_bytes) cache_.emplace(page, *bytes);
  return bytes;
}

std::optional<std::string_view> Snapshot::read_from_wal(PageNumber page) {
  WalFrames& wal = layout_.wal;
  const auto frame = wal.by_page.find(page);
  if (frame == wal.by_page.end()) return std::nullopt;
  frame_ = wal.file->read_at(wal.header.value().get_frame_offset(frame->second) + FrameHeader::size, page_size_);
  if (frame_.size() == page_size_ && wal.is_intact()) return frame_;
  // The database file now has these pages, but `readahead_` may be from before that checkpoint.
  wal.by_page.clear();
  readahead_count_ = 0;
  return std::nullopt;
}

std::optional<std::string_view> Snapshot::read_from_database(PageNumber page) {
  if (page < readahead_start_ || page - readahead_start_ >= readahead_count_) {
    const bool is_in_order = page >= readahead_start_ && page - readahead_start_ <= 2 * readahead_count_;
    const PageNumber page_count =
        is_in_order ? std::clamp(2 * readahead_count_, 1U, max_readahead_bytes / page_size_) : 1;
    readahead_count_ = 0;
    readahead_.resize(std::max(readahead_.size(), std::size_t{page_count} * page_size_));
    const std::span bytes = std::span{readahead_}.first(std::size_t{page_count} * page_size_);
    std::ranges::fill(bytes.subspan(layout_.database->read_into(std::uint64_t{page - 1} * page_size_, bytes)), '\0');
    overwritten_pages_ = tracker_->find_overwritten_pages(page, page_count);
    readahead_start_ = page;
    readahead_count_ = page_count;
  }
  if (std::ranges::contains(overwritten_pages_, page)) return std::nullopt;
  return std::string_view{readahead_}.substr(std::size_t{page - readahead_start_} * page_size_, page_size_);
}

}  // namespace rowtide::sqlite

#include "sources/sqlite/snapshot/wal_reader.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "sources/sqlite/snapshot/file_locks.hpp"

namespace rowtide::sqlite {
namespace {

std::optional<WalHeader> read_wal_header(const File& file) {
  return WalHeader::parse(file.read_at(0, WalHeader::size));
}

/// The last frame of the generation `header` that the index has published. Nothing if the index has moved past it.
std::optional<FrameNumber> find_last_frame(const WalIndex& index, const std::optional<WalHeader>& header) {
  if (header && index.salts == header->salts) return index.last_frame;
  const auto get_reset_count = [](Salts salts) { return static_cast<std::uint32_t>(salts >> 32U); };
  if (index.last_frame != 0 || (header && get_reset_count(index.salts) == get_reset_count(header->salts) + 1))
    return std::nullopt;
  // A writer puts new salts into the index with its first commit.
  return 0;
}

}  // namespace

bool WalFrames::is_intact() const { return read_wal_header(*file) == header; }

WalReader::WalReader(File file, std::filesystem::path index_path)
    : frames_{.file = std::make_shared<const File>(std::move(file))}, index_path_(std::move(index_path)) {}

// A commit counts once the index publishes it. With no connection open, or in exclusive locking mode, it counts if its
// checksums are valid, as in SQLite's recovery.
WalUpdate WalReader::read_commits() {
  WalUpdate update;
  do {
    const FileStatus status = get_file_status(*frames_.file);
    const std::optional<WalHeader> header = read_wal_header(*frames_.file);
    if (!header || header != frames_.header || status.size < header->get_frame_offset(frames_.count + 1)) {
      // The new generation may not have overwritten the end of the old one yet.
      for (const FrameHeader& commit : read_unverified_commits(update))
        expected_commit_count_ += commit.checksum ? 1U : 0U;
      has_unverified_commit_ = false;
      frames_ = {.file = frames_.file, .header = header};
      searched_status_.reset();
      update.may_have_gap = true;
    }
    const std::optional<WalIndex> index = read_index();
    const std::optional<FrameNumber> last_frame = index ? find_last_frame(*index, header) : std::nullopt;
    if (!last_frame) {
      read_checksummed_frames(status, update);
      continue;
    }
    read_indexed_frames(*last_frame, update);
    has_unverified_commit_ = frames_.count < *last_frame;
    searched_status_.reset();
    if (frames_.count != *last_frame) continue;
    // A rebuilt index counts from zero again.
    const FileStatus index_status = get_file_status(index_file_.value());
    if (index_status_ && index_status_->is_unchanged_at(index_status) &&
        expected_commit_count_ == index.value().commit_count) {
      update.may_have_gap = false;
    }
    if (!frames_.is_intact()) continue;
    expected_commit_count_ = index.value().commit_count;
    index_status_ = index_status;
    break;
  } while (!frames_.is_intact());
  return update;
}

bool WalReader::is_in_use() const { return index_file_ && is_index_in_use(*index_file_); }

bool WalReader::may_be_checkpointing() const { return !index_file_ || is_checkpoint_running(*index_file_); }

std::optional<WalIndex> WalReader::read_index() {
  if (!index_file_) {
    index_file_ = File::try_open(index_path_, O_RDONLY);
    // The index may already belong to the next WAL file.
    if (index_file_ && is_unlinked()) index_file_.reset();
  }
  return is_in_use() ? WalIndex::parse(index_file_.value().read_at(0, WalIndex::size)) : std::nullopt;
}

/// Adds the pages of the frames after `frames_` to `update`, and returns the last frame of each commit among them.
std::vector<FrameHeader> WalReader::read_unverified_commits(WalUpdate& update) const {
  std::vector<FrameHeader> commits;
  std::vector<PageNumber> pages;
  for (FrameNumber frame = frames_.count + 1; const auto header = read_frame_header(frame); ++frame) {
    pages.push_back(header->page);
    if (header->page_count == 0) continue;
    commits.push_back(*header);
    update.min_page_count = std::min(update.min_page_count, header->page_count);
    update.pages.append_range(std::exchange(pages, {}));
  }
  return commits;
}

void WalReader::read_indexed_frames(FrameNumber last_frame, WalUpdate& update) {
  std::vector<FrameHeader> commit;
  for (FrameNumber frame = frames_.count + 1; frame <= last_frame; ++frame) {
    const std::optional<FrameHeader> header = read_frame_header(frame);
    if (!header) return;
    commit.push_back(*header);
    if (header->page_count != 0) add_commit(std::exchange(commit, {}), update);
  }
}

void WalReader::read_checksummed_frames(const FileStatus& status, WalUpdate& update) {
  if (!frames_.header || (searched_status_ && searched_status_->is_unchanged_at(status))) return;
  searched_status_ = status;
  const WalHeader wal = *frames_.header;
  std::optional<WalChecksum> checksum = frames_.count != 0 ? frames_.last_commit.checksum : wal.checksum;
  std::vector<FrameHeader> commit;
  for (FrameNumber frame = frames_.count + 1; checksum; ++frame) {
    const std::string bytes = frames_.file->read_at(wal.get_frame_offset(frame), FrameHeader::size + wal.page_size);
    const std::optional<FrameHeader> header = FrameHeader::parse(bytes, wal.salts);
    checksum = wal.compute_checksum(*checksum, bytes);
    if (!header || !checksum || checksum != header->checksum) break;
    commit.push_back(*header);
    if (header->page_count != 0) add_commit(std::exchange(commit, {}), update);
  }
  has_unverified_commit_ = !read_unverified_commits(update).empty();
}

std::optional<FrameHeader> WalReader::read_frame_header(FrameNumber frame) const {
  if (!frames_.header) return std::nullopt;
  return FrameHeader::parse(frames_.file->read_at(frames_.header->get_frame_offset(frame), FrameHeader::size),
                            frames_.header->salts);
}

void WalReader::add_commit(std::span<const FrameHeader> commit, WalUpdate& update) {
  for (const FrameHeader& frame : commit) {
    frames_.by_page[frame.page] = ++frames_.count;
    update.pages.push_back(frame.page);
  }
  frames_.last_commit = commit.back();
  update.min_page_count = std::min(update.min_page_count, commit.back().page_count);
  ++expected_commit_count_;
}

}  // namespace rowtide::sqlite

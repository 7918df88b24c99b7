#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "sources/sqlite/snapshot/file_status.hpp"
#include "sources/sqlite/snapshot/wal_format.hpp"

namespace rowtide::sqlite {

/// The committed frames of one generation of a WAL.
struct WalFrames {
  std::shared_ptr<const File> file;
  std::optional<WalHeader> header;
  /// The latest frame of each page.
  std::unordered_map<PageNumber, FrameNumber> by_page;
  FrameNumber count = 0;
  /// Of the last frame.
  FrameHeader last_commit;

  /// False once a reset has begun to overwrite the frames. A checkpoint has then copied all of them to the database.
  [[nodiscard]] bool is_intact() const;
};

struct WalUpdate {
  /// Those that the new commits wrote.
  std::vector<PageNumber> pages;
  /// The smallest size of the database after any of them.
  PageNumber min_page_count = UINT32_MAX;
  /// The WAL was reset or is new, and the index does not prove that every earlier frame was read.
  bool may_have_gap = false;
};

/// Reads the commits in one WAL file without a lock, even after the file is deleted.
class WalReader {
 public:
  WalReader(File file, std::filesystem::path index_path);

  /// Reads on to the last commit.
  WalUpdate read_commits();
  [[nodiscard]] const WalFrames& get_frames() const { return frames_; }
  [[nodiscard]] bool is_unlinked() const { return get_file_status(*frames_.file).is_unlinked; }
  /// Whether a connection has the -shm file open.
  [[nodiscard]] bool is_in_use() const;
  [[nodiscard]] bool may_be_checkpointing() const;
  /// Frames after get_frames() may be committed, though neither the index nor a checksum shows it. SQLite's recovery
  /// would discard them, but an open connection may not.
  [[nodiscard]] bool has_unverified_commit() const { return has_unverified_commit_; }

 private:
  std::optional<WalIndex> read_index();
  std::vector<FrameHeader> read_unverified_commits(WalUpdate& update) const;
  void read_indexed_frames(FrameNumber last_frame, WalUpdate& update);
  void read_checksummed_frames(const FileStatus& status, WalUpdate& update);
  [[nodiscard]] std::optional<FrameHeader> read_frame_header(FrameNumber frame) const;
  void add_commit(std::span<const FrameHeader> commit, WalUpdate& update);

  WalFrames frames_;
  bool has_unverified_commit_ = false;
  std::filesystem::path index_path_;
  std::optional<File> index_file_;
  /// What the index's count is if every commit was read, and the index's status when the two last agreed.
  std::uint32_t expected_commit_count_ = 0;
  std::optional<FileStatus> index_status_;
  /// The WAL's status before the last search for frames by checksum.
  std::optional<FileStatus> searched_status_;
};

}  // namespace rowtide::sqlite

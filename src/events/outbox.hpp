#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "change/file.hpp"
#include "events/outlet.hpp"

namespace rowtide::events {

/// The records of one commit, on disk. A source with no log cannot give the same changes twice, so they are stored
/// before they are sent.
class Outbox {
 public:
  explicit Outbox(const std::filesystem::path& path);

  void add(const Record& record);
  /// Writes out all that was added, and returns its size.
  std::uint64_t flush();
  void sync() const { file_.sync(); }

  /// Whether the first `size` bytes are there, and undamaged.
  [[nodiscard]] bool holds(std::uint64_t size) const;
  void send(std::uint64_t size, Outlet& outlet) const;
  void clear();

 private:
  bool for_each_block(std::uint64_t size, const std::function<void(std::string_view)>& visit) const;

  std::filesystem::path path_;
  File file_;
  std::string block_;
  std::uint64_t size_ = 0;
};

}  // namespace rowtide::events

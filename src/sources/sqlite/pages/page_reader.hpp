#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "sources/sqlite/source_file.hpp"

namespace rowtide::sqlite {

/// The pages of the file's current read transaction, without their reserved bytes. Each is valid until the next read.
class PageReader {
 public:
  explicit PageReader(SourceFile& file) : file_(file) {}

  PageNumber get_page_count();
  /// Throws `malformed` if there is no such page.
  std::string_view read(PageNumber page);
  /// Nothing if there is no such page, or if the application has overwritten it.
  std::optional<std::string_view> try_read(PageNumber page);

 private:
  SourceFile& file_;
  /// The file's version at which the two sizes were read.
  std::optional<std::uint64_t> version_;
  PageNumber page_count_ = 0;
  std::uint32_t usable_size_ = 0;
};

}  // namespace rowtide::sqlite

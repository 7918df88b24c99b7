#include "sources/sqlite/pages/page_reader.hpp"

#include <utility>

namespace rowtide::sqlite {

PageNumber PageReader::get_page_count() {
  constexpr std::size_t reserved_bytes_offset = 20;
  if (std::exchange(version_, file_.get_version()) != file_.get_version()) {
    page_count_ = static_cast<PageNumber>(file_.database().integer("PRAGMA page_count"));
    Snapshot& snapshot = file_.get_snapshot();
    usable_size_ = snapshot.get_page_size() - static_cast<unsigned char>(snapshot.read_page(1)[reserved_bytes_offset]);
  }
  return page_count_;
}

std::string_view PageReader::read(PageNumber page) {
  if (page == 0 || page > get_page_count())
    throw Error(ErrorKind::malformed, "a page refers to one that does not exist");
  return file_.get_snapshot().read_page(page).substr(0, usable_size_);
}

std::optional<std::string_view> PageReader::try_read(PageNumber page) {
  if (page > get_page_count()) return std::nullopt;
  return file_.get_snapshot().try_read_page(page).transform(
      [&](std::string_view bytes) { return bytes.substr(0, usable_size_); });
}

}  // namespace rowtide::sqlite

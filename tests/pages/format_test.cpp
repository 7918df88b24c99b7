// The readers of SQLite's formats, held against SQLite's own account of a file.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "../../fuzz/pages_input.hpp"
#include "support/sqlite.hpp"

namespace rowtide::test {
namespace {

using sqlite::BtreePage;

class PageFormat : public testing::TestWithParam<int> {
 protected:
  TemporaryDirectory directory;
  Sqlite app{directory / "app.db"};
};

TEST_P(PageFormat, CellsAndChainsAreAsDbstatCountsThem) {
  write_file(app.path(), "");
  app(fmt::format(
      "PRAGMA page_size = {0}; CREATE TABLE a(k INTEGER PRIMARY KEY, v); CREATE TABLE b(k PRIMARY KEY, v) WITHOUT "
      "ROWID; "
      "{1} INSERT INTO a SELECT (i - 150) << 55, zeroblob(i * {0} / 97) FROM n; INSERT INTO b SELECT * FROM a",
      GetParam(), with_numbers(300)));
  const std::string file = read_file(app.path());
  const auto size = static_cast<std::size_t>(GetParam());
  const auto bytes_of = [&](std::size_t number) { return std::string_view{file}.substr((number - 1) * size, size); };
  std::istringstream pages(
      app("SELECT printf('%d %d %d', pageno, ncell, payload) FROM dbstat WHERE pagetype <> 'overflow' AND pageno > 1"));
  std::size_t overflow_pages = 0;
  std::vector<std::int64_t> keys;
  for (std::size_t number = 0, cells = 0, payload = 0; pages >> number >> cells >> payload;) {
    const BtreePage page(bytes_of(number));
    ASSERT_EQ(page.size(), cells);
    for (std::size_t index = 0; index < cells; ++index) {
      const sqlite::Cell cell = page.cell(index);
      payload -= cell.local.size();
      for (auto next = cell.overflow; next != 0; next = sqlite::OverflowPage(bytes_of(next)).next) ++overflow_pages;
      if (!page.has_rowids()) keys.push_back(sqlite::leading_values(cell.local, 1).at(0).as_integer());
      if (page.has_rowids() && page.is_leaf()) keys.push_back(cell.rowid);
    }
    EXPECT_EQ(payload, 0) << number;
  }
  EXPECT_EQ(std::to_string(overflow_pages), app("SELECT count(*) FROM dbstat WHERE pagetype = 'overflow'"));
  std::ranges::sort(keys);
  ASSERT_EQ(keys.size(), 600);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    ASSERT_EQ(keys[index], (static_cast<std::int64_t>(index / 2) - 149) * (std::int64_t{1} << 55));
  }
}

TEST_P(PageFormat, TheIndexAndFramesTellOfEachCommit) {
  write_file(app.path(), "");
  app(fmt::format("PRAGMA page_size = {}; PRAGMA journal_mode = wal; CREATE TABLE t(x); INSERT INTO t VALUES (1)",
                  GetParam()));
  std::string header = read_file(directory / "app.db-shm");
  const auto index = sqlite::WalIndex::parse(header).value_or(sqlite::WalIndex{});
  const std::string log = read_file(directory / "app.db-wal");
  const auto wal = sqlite::WalHeader::parse(log).value_or(sqlite::WalHeader{});
  EXPECT_EQ(std::tuple(index.commit_count, index.last_frame, wal.page_size, wal.salts),
            std::tuple(2, 3, GetParam(), index.salts));
  const auto previous = sqlite::FrameHeader::parse(log.substr(wal.get_frame_offset(2)), wal.salts);
  std::string frame = log.substr(wal.get_frame_offset(3));
  const auto last = sqlite::FrameHeader::parse(frame, index.salts).value_or(sqlite::FrameHeader{});
  EXPECT_EQ(std::tuple(last.page, last.page_count), std::tuple(2, 2));
  EXPECT_EQ(wal.compute_checksum(previous.value().checksum.value(), frame), last.checksum);
  ++frame.back();
  EXPECT_NE(wal.compute_checksum(previous.value().checksum.value(), frame), last.checksum);
  EXPECT_FALSE(sqlite::FrameHeader::parse(frame, index.salts + 1));
  // Half written, and then wrong in both copies.
  for (const std::size_t offset : {16U, 64U}) {
    ++header[offset];
    EXPECT_FALSE(sqlite::WalIndex::parse(header));
  }
}

INSTANTIATE_TEST_SUITE_P(Pages, PageFormat, testing::Values(512, 4096, 65'536));

TEST(PagesCorpus, IsReadOrRefusedWhereverItIsCutOrDamaged) {
  std::size_t values = 0;
  for (const auto& file : std::filesystem::directory_iterator(project_root() / "testdata/corpus/btree")) {
    const std::string bytes = read_file(file);
    values += fuzz::read_btree_page(bytes);
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      ASSERT_NO_THROW(fuzz::read_btree_page(bytes.substr(0, at)));
      ASSERT_NO_THROW(fuzz::read_btree_page(std::string(bytes).replace(at, 1, "\xff")));
    }
  }
  EXPECT_GT(values, 0);
  EXPECT_TRUE(fuzz::read_wal_headers(read_file(project_root() / "testdata/corpus/wal/commit")));
  EXPECT_FALSE(fuzz::read_wal_headers(read_file(project_root() / "testdata/corpus/wal/torn")));
}

}  // namespace
}  // namespace rowtide::test

#include <gtest/gtest.h>

#include "../../fuzz/pgoutput_input.hpp"
#include "support/process.hpp"

namespace rowtide::test {
namespace {

TEST(PgoutputCorpus, IsDecodedOrRefused) {
  fuzz::Tally total;
  for (const auto& file : std::filesystem::directory_iterator(project_root() / "testdata/corpus/pgoutput")) {
    SCOPED_TRACE(file.path());
    const fuzz::Tally tally = fuzz::decode_all(read_file(file));
    total.events += tally.events;
    total.refusals += tally.refusals;
  }
  EXPECT_GT(total.events, 0);
  EXPECT_GT(total.refusals, 0);
}

}  // namespace
}  // namespace rowtide::test

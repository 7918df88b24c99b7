#include "sources/sqlite/survey.hpp"

#include "pipeline/stop.hpp"
#include "sources/sqlite/row_reader.hpp"

namespace rowtide::sqlite {

void survey(SourceFile& file, TrackedTable& table, std::string first, std::uint64_t most_rows) {
  RowReader reader(file.database(), table);
  reader.seek(first);
  for (std::uint64_t rows = 0; rows < most_rows && reader.next(); ++rows) {
    throw_if_stopped();
    if (const Row row = reader.row(); table.filter().matches(row)) table.observe(row);
    if (file.must_yield()) {
      first = reader.identity() + '\0';
      reader.stop();
      file.yield();
      reader.seek(first);
    }
  }
  table.reshape();
}

}  // namespace rowtide::sqlite

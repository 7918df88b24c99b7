#include "sinks/postgres/shared_stage.hpp"

#include <fmt/format.h>

namespace rowtide::postgres {
namespace {

/// Unused columns slow down every statement, and take a little of the room in a row.
constexpr std::size_t width_before_renewal = 400;

}  // namespace

StageLayout SharedStage::fit(Session& session, const std::vector<RowEncoder::Field>& fields) {
  std::map<std::string, std::size_t> wanted;
  std::size_t lacking = 0;
  for (const RowEncoder::Field& field : fields) {
    if (++wanted[field.column.sql_type] > columns_by_type_[field.column.sql_type].size()) ++lacking;
  }
  if (name_.empty() || (lacking != 0 && width_ + lacking > width_before_renewal)) {
    *this = {};
    name_ = session.new_stage_name();
    for (const std::string& table : {name_, image_of(name_)})
      session.connection.execute(fmt::format("CREATE TEMP TABLE {} ({}) ON COMMIT DROP", table, bookkeeping_columns));
  }

  StageLayout layout{.name = name_};
  std::vector<std::string> additions;
  std::map<std::string, std::size_t> taken;
  for (const RowEncoder::Field& field : fields) {
    const std::string& type = field.column.sql_type;
    std::vector<std::string>& columns = columns_by_type_[type];
    if (taken[type] == columns.size()) {
      columns.push_back(fmt::format("c{}", width_++));
      additions.push_back(fmt::format("ADD {} {}", columns.back(), type));
    }
    layout.columns.push_back(columns[taken[type]++]);
  }
  if (!additions.empty()) {
    session.connection.execute(
        fmt::format("ALTER TABLE {0} {2}; ALTER TABLE {1} {2}", name_, image_of(name_), fmt::join(additions, ", ")));
  }
  return layout;
}

}  // namespace rowtide::postgres

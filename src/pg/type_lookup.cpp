#include "pg/type_lookup.hpp"

namespace rowtide::pg {

std::optional<pgoutput::TypeFacts> look_up_type(Connection& connection, pgoutput::Oid type) {
  const Result found = connection.query(R"(
    SELECT typbasetype, (SELECT e.oid FROM pg_type e WHERE e.oid = t.typelem AND typarray = t.oid AND typdelim = ','),
      typtype = 'e' FROM pg_type t WHERE oid = $1)",
                                        {std::to_string(type)});
  if (found.empty()) return std::nullopt;
  return pgoutput::TypeFacts{
      .base = found.front().oid(0), .element = found.front().oid(1), .is_enum = found.front().flag(2)};
}

}  // namespace rowtide::pg

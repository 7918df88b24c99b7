#pragma once

#include <map>
#include <vector>

#include "pg/connection.hpp"
#include "sources/postgres/source_table.hpp"

namespace rowtide::pgsource {

/// Reads the definitions of user-defined types, each once.
class UserTypes {
 public:
  explicit UserTypes(pg::Connection& connection);

  /// Sets the table's `relation.types` and `type_versions` from its columns and their generation expressions.
  void add_to(SourceTable& table);

 private:
  struct Dependencies {
    /// Each comes after those that it depends on.
    std::vector<UserType> types;
    std::map<Oid, TypeVersion> versions;

    void merge(const Dependencies& other);
  };

  const Dependencies& get_dependencies(Oid type);
  Dependencies read_dependencies(Oid type);

  pg::Connection& connection_;
  std::map<Oid, Dependencies> by_type_;
  /// By table and column number, the extensions whose functions or operators a generation expression calls.
  std::map<std::pair<Oid, int>, Dependencies> by_generated_column_;
};

}  // namespace rowtide::pgsource

#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rowtide::kafka {

/// Names each table's topic `PREFIX.SCHEMA.TABLE`, in the letters that Kafka allows.
class TopicNames {
 public:
  explicit TopicNames(std::string prefix) : prefix_(std::move(prefix)) {}

  /// Logical messages, which have no table, go to `PREFIX.message`. Throws if two tables would share a topic.
  std::string claim(std::string_view schema, std::string_view table);

 private:
  std::string prefix_;
  std::map<std::string, std::string> tables_by_topic_;
};

}  // namespace rowtide::kafka

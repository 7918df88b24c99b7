#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rowtide::pg {

/// Where a server is and how to log in. It may hold a password, so it is never printed.
class Address {
 public:
  /// Takes a URL or `keyword=value` pairs, as libpq does. The options of pgx's pool, `pool_*`, are ignored.
  explicit Address(const std::string& text);

  /// Whether `text` is meant as a PostgreSQL address, be it well-formed or not.
  static bool resembles(std::string_view text);

  [[nodiscard]] bool has_secret() const { return options_.contains("password") || options_.contains("sslpassword"); }
  [[nodiscard]] const std::map<std::string, std::string>& options() const { return options_; }

 private:
  std::map<std::string, std::string> options_;
};

}  // namespace rowtide::pg

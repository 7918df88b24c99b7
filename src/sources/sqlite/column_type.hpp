#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/schema.hpp"
#include "rowtide/relation.hpp"
#include "rowtide/value.hpp"

namespace rowtide::sqlite {

constexpr std::string_view time_type_name = "time without time zone";

/// SQLite lets any column hold any value. This finds the narrowest type that holds all those seen, exactly.
class ColumnTyper {
 public:
  /// What has been seen, as a bit for each Type that is ruled out and one for "some value".
  using Evidence = std::uint16_t;

  explicit ColumnTyper(const ColumnSchema& column);

  void observe(const Value& value) {
    if (!value.is_null() && open_ != 0) examine(value);
  }

  [[nodiscard]] Type type() const;
  /// Everything but its name.
  [[nodiscard]] Column describe_column() const;
  /// Evidence holds only for a typer with the same signature.
  [[nodiscard]] const std::string& get_signature() const { return signature_; }
  [[nodiscard]] Evidence evidence() const { return evidence_; }
  void add_evidence(Evidence evidence);
  void widen_to_text();

 private:
  void prefer_type(std::string_view name);
  [[nodiscard]] ColumnOrigin get_origin() const;
  void examine(const Value& value);
  [[nodiscard]] Evidence find_types_for_text(std::string_view content) const;
  [[nodiscard]] bool fits_preferred_type(const Value& value) const;

  std::string signature_;
  /// From the narrowest to one that holds anything.
  std::vector<Type> candidates_;
  /// The first candidate, if it is `time` or a referenced key's type.
  std::optional<Type> preferred_type_;
  /// The type that the candidate `other` stands for.
  std::string other_type_name_;
  bool is_declared_ = true;
  bool is_declared_jsonb_ = false;
  bool not_null_;
  bool is_empty_text_null_ = false;
  Evidence evidence_ = 0;
  /// The candidates that a value could still rule out.
  Evidence open_ = 0;
};

}  // namespace rowtide::sqlite

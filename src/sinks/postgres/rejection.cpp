#include "sinks/postgres/rejection.hpp"

#include <fmt/core.h>

#include "change/sql_type.hpp"
#include "change/text.hpp"
#include "sinks/postgres/copy_data.hpp"

namespace rowtide::postgres {
namespace {

constexpr std::string_view type_advice = "Correct the value in the source, or give the column another type";

}  // namespace

std::string describe_conversion_failure(const TargetColumn& column, const Value& value) {
  const std::string text = input_text(value).value_or("");
  const SqlType type = SqlType::parse(column.sql_type);
  std::string_view advice = type_advice;
  const bool is_number = !text.empty() && text.find_first_not_of("+-.0123456789e ") == std::string::npos;
  if (is_number && type.kind == SqlType::Kind::interval) {
    advice =
        "A number has no unit. Give it under `types`: duration_s, duration_ms, duration_us (Django), duration_ns "
        "or duration_ticks (.NET)";
  } else if (is_number && (type.family == Type::timestamp || type.family == Type::timestamptz)) {
    advice = "A number has no unit. Give it under `types`: epoch_s, epoch_ms, epoch_us, epoch_ns or julian";
  }
  return fmt::format("the value of {} does not fit the type {} exactly: '{}{}'. {}", column.name, column.sql_type,
                     clean_text(text.substr(0, max_reason_value_length)),
                     text.size() > max_reason_value_length ? "..." : "", advice);
}

std::string_view get_rejection_advice(std::string_view sqlstate) {
  if (sqlstate.starts_with("22")) return type_advice;
  if (sqlstate == "23502") return "Give the column a value in the source, or drop its NOT NULL in the target";
  if (sqlstate == "23503")
    return "Correct the reference in the source or drop the foreign key in the target, then run `quarantine retry`";
  if (sqlstate.starts_with("23")) return "Correct the row in the source, or change that constraint in the target";
  if (sqlstate.starts_with("54")) return "Shorten the row's values in the source, or leave it out with a filter";
  return "Correct the row in the source, or change the target to accept it";
}

std::string describe_rejection(std::string_view message, std::string_view sqlstate) {
  return fmt::format("{}{} {}", message, message.ends_with('.') ? "" : ".", get_rejection_advice(sqlstate));
}

}  // namespace rowtide::postgres

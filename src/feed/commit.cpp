#include "feed/commit.hpp"

#include "change/relation_json.hpp"

namespace rowtide::feed {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Profile, source_kind, instance, instance_column, schema, keeps_schemas,
                                                quarantine_table, copy_rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Shape, relation, deletes, exclude_columns)

namespace {

/// Shapes travel with every commit, and a member that is missing reads as its default.
void drop_defaults(nlohmann::json& object, const nlohmann::json& defaults) {
  for (const auto& [name, value] : defaults.items()) {
    if (object.at(name) == value) object.erase(name);
  }
}

}  // namespace

Profile Profile::of(const Plan& plan) {
  return {plan.source_kind,   plan.instance,         plan.instance_column, plan.schema,
          plan.keeps_schemas, plan.quarantine_table, plan.copy_rows};
}

std::string Profile::encode() const { return nlohmann::json(*this).dump(); }
Profile Profile::decode(std::string_view text) { return nlohmann::json::parse(text).get<Profile>(); }

std::string Shape::encode() const {
  nlohmann::json shape = *this;
  for (nlohmann::json& column : shape["relation"]["columns"]) drop_defaults(column, Column{});
  drop_defaults(shape["relation"], Relation{});
  return shape.dump();
}

Shape Shape::decode(std::string_view text) { return nlohmann::json::parse(text).get<Shape>(); }

// The generation stays behind: the publisher itself guards against a replaced source.
void put_header(std::string& out, const TableHeader& header) {
  put_int(out, static_cast<std::uint8_t>(header.coverage));
  put_flag(out, header.keys_may_repeat);
  for (const auto& number : {header.sequence, header.highest_key})
    put_value(out, number ? Value::integer(*number) : Value{});
}

TableHeader take_header(ByteReader& reader) {
  TableHeader header{.coverage = static_cast<Coverage>(reader.take_int<std::uint8_t>()),
                     .keys_may_repeat = reader.take_flag()};
  for (auto* number : {&header.sequence, &header.highest_key}) {
    if (const Value value = reader.take_value(); !value.is_null()) *number = value.as_integer();
  }
  return header;
}

}  // namespace rowtide::feed

#include "formats/debezium_spatial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "change/bytes.hpp"
#include "change/text.hpp"
#include "formats/json_value.hpp"

namespace rowtide::formats {
namespace {

using Numbers = std::vector<double>;

enum class WkbType : std::uint32_t { point = 1, line_string = 2, polygon = 3 };

/// The numbers between the punctuation. Nothing if there is any other text.
std::optional<Numbers> parse_numbers(std::string_view text) {
  constexpr std::string_view punctuation = "()[]{}<>,:/";
  Numbers numbers;
  for (std::size_t start = 0; (start = text.find_first_not_of(punctuation, start)) != std::string_view::npos;) {
    const std::string_view token = text.substr(start, text.find_first_of(punctuation, start) - start);
    const auto number = parse_number<double>(token);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
    start += token.size();
  }
  return numbers;
}

std::string format_json(const Value& value) {
  std::string json;
  append_value(json, value);
  return json;
}

std::string format_real(double number) { return format_json(Value::real(number)); }

/// The members of Debezium's Geometry, with little-endian WKB for pairs of `coordinates`.
std::string format_geometry_members(WkbType type, std::span<const double> coordinates, std::string_view extensions) {
  std::string wkb = "\1";
  // put_int() writes big-endian.
  const auto append_little_endian = [&](auto number) { put_int(wkb, std::byteswap(number)); };
  append_little_endian(std::to_underlying(type));
  if (type == WkbType::polygon) append_little_endian(std::uint32_t{1});
  if (type != WkbType::point) append_little_endian(static_cast<std::uint32_t>(coordinates.size() / 2));
  for (const double coordinate : coordinates) append_little_endian(std::bit_cast<std::uint64_t>(coordinate));
  return fmt::format(R"("wkb":{},"srid":null,"extensions":{})", format_json(Value::bytes(wkb)), extensions);
}

std::string format_geometry(WkbType type, std::span<const double> coordinates, std::string_view extensions) {
  return '{' + format_geometry_members(type, coordinates, extensions) + '}';
}

std::string format_point(const Numbers& numbers, std::string_view /*text*/) {
  return fmt::format(R"({{"x":{},"y":{},{}}})", format_real(numbers[0]), format_real(numbers[1]),
                     format_geometry_members(WkbType::point, std::span{numbers}.first(2), "null"));
}

std::string format_circle(const Numbers& numbers, std::string_view text) {
  return fmt::format(R"({{"center":{},"radius":{}}})", format_point(numbers, text), format_real(numbers[2]));
}

std::string format_line(const Numbers& numbers, std::string_view /*text*/) {
  return fmt::format(R"({{"a":{},"b":{},"c":{}}})", format_real(numbers[0]), format_real(numbers[1]),
                     format_real(numbers[2]));
}

std::string format_segment(const Numbers& numbers, std::string_view /*text*/) {
  return format_geometry(WkbType::line_string, numbers, R"({"type":"lseg"})");
}

std::string format_path(const Numbers& numbers, std::string_view text) {
  return format_geometry(WkbType::line_string, numbers,
                         fmt::format(R"({{"type":"path","closed":"{}"}})", text.starts_with('(')));
}

std::string format_box(const Numbers& numbers, std::string_view /*text*/) {
  const auto [x1, y1, x2, y2] = std::array{numbers[0], numbers[1], numbers[2], numbers[3]};
  return format_geometry(WkbType::polygon, std::array{x1, y1, x1, y2, x2, y2, x2, y1, x1, y1}, R"({"type":"box"})");
}

std::string format_polygon(const Numbers& numbers, std::string_view /*text*/) {
  Numbers ring = numbers;
  const std::span first_point = std::span{numbers}.first(2);
  if (!std::ranges::ends_with(ring, first_point)) ring.append_range(first_point);
  return format_geometry(WkbType::polygon, ring, R"({"type":"polygon"})");
}

std::string format_vector(const Numbers& numbers, std::string_view /*text*/) {
  std::string elements;
  for (const double number : numbers) elements += (elements.empty() ? "" : ",") + format_real(number);
  return '[' + elements + ']';
}

/// From `{index:value,...}/dimensions`. Kafka Connect writes a map with integer keys as an array of pairs.
std::string format_sparse_vector(const Numbers& numbers, std::string_view /*text*/) {
  std::string entries;
  for (std::size_t index = 0; index + 2 < numbers.size(); index += 2) {
    entries += fmt::format("{}[{},{}]", entries.empty() ? "" : ",", static_cast<int>(numbers[index]),
                           format_real(numbers[index + 1]));
  }
  return fmt::format(R"({{"dimensions":{},"vector":[{}]}})", static_cast<int>(numbers.back()), entries);
}

template <auto Format, std::size_t MinCount>
bool append_numbers(std::string& out, std::string_view text) {
  const std::optional<Numbers> numbers = parse_numbers(text);
  if (!numbers || numbers->size() < MinCount) return false;
  out += Format(*numbers, text);
  return true;
}

/// PostGIS prints extended WKB in hexadecimal: a byte order, a type with a flag for the SRID, and then that SRID.
bool append_postgis(std::string& out, std::string_view hex) {
  constexpr std::uint32_t srid_flag = 0x2000'0000;
  constexpr std::size_t header_bytes = 9;
  std::string wkb;
  for (std::size_t index = 0; index < hex.size(); index += 2) {
    const auto byte = parse_number<std::uint8_t>(hex.substr(index, 2), 16);
    if (!byte) return false;
    wkb += static_cast<char>(*byte);
  }
  if (wkb.size() < header_bytes) return false;
  ByteReader reader(wkb);
  const bool is_little_endian = reader.take_flag();
  const auto read_word = [&] {
    const auto word = reader.take_int<std::uint32_t>();
    return is_little_endian ? std::byteswap(word) : word;
  };
  const Value srid = (read_word() & srid_flag) != 0 ? Value::integer(read_word()) : Value{};
  out += fmt::format(R"({{"wkb":{},"srid":{},"extensions":null}})", format_json(Value::bytes(wkb)), format_json(srid));
  return true;
}

}  // namespace

SpatialEncoder find_spatial_encoder(std::string_view type_name) {
  static const std::map<std::string_view, SpatialEncoder> encoders{
      {"point", append_numbers<format_point, 2>},
      {"circle", append_numbers<format_circle, 3>},
      {"line", append_numbers<format_line, 3>},
      {"lseg", append_numbers<format_segment, 4>},
      {"path", append_numbers<format_path, 2>},
      {"box", append_numbers<format_box, 4>},
      {"polygon", append_numbers<format_polygon, 2>},
      {"geometry", append_postgis},
      {"geography", append_postgis},
      {"vector", append_numbers<format_vector, 1>},
      {"halfvec", append_numbers<format_vector, 1>},
      {"sparsevec", append_numbers<format_sparse_vector, 1>}};
  const auto encoder = encoders.find(type_name);
  return encoder != encoders.end() ? encoder->second : nullptr;
}

}  // namespace rowtide::formats

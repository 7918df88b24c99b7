#include "formats/json_value.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "change/json_text.hpp"
#include "change/text.hpp"
#include "rowtide/array.hpp"

namespace rowtide::formats {
namespace {

/// Whether all of `bytes` is ASCII that needs no escape. Most text is, so this looks at eight bytes at a time.
bool is_plain(std::string_view bytes) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  // The top bit of some byte is set if one is beyond ASCII, a control character, a quote or a backslash.
  const auto marks = [](std::uint64_t word) {
    return word | (word - (ones * ' ')) | ((word ^ (ones * '"')) - ones) | ((word ^ (ones * '\\')) - ones);
  };
  std::uint64_t found = 0;
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    found |= marks(word);
  }
  for (const char byte : bytes) found |= marks(ones * static_cast<unsigned char>(byte));
  return (found & (ones << 7U)) == 0;
}

void append_base64(std::string& out, std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const auto byte = [&](std::size_t at) { return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0U; };
  std::size_t end = out.size();
  out.resize(end + ((bytes.size() + 2) / 3 * 4));
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const unsigned group = byte(at) << 16U | byte(at + 1) << 8U | byte(at + 2);
    for (const unsigned shift : {18U, 12U, 6U, 0U}) out[end++] = digits[(group >> shift) & 63U];
  }
  for (std::size_t size = bytes.size(); size % 3 != 0; ++size) out[--end] = '=';
}

/// In valid JSON, a raw line break can only be white space.
void append_document(std::string& out, std::string_view json) {
  const auto start = static_cast<std::ptrdiff_t>(out.size());
  out += is_clean_text(json) ? json : std::string_view{clean_text(json)};
  for (const char line_break : {'\n', '\r'}) {
    if (json.contains(line_break)) std::replace(out.begin() + start, out.end(), line_break, ' ');
  }
}

void append_real(std::string& out, const Value& value) {
  if (std::isfinite(value.as_real())) return append_text(out, value);
  if (std::isnan(value.as_real())) return append_string(out, "NaN");
  append_string(out, value.as_real() > 0 ? "Infinity" : "-Infinity");
}

}  // namespace

void append_string(std::string& out, std::string_view bytes) {
  if (!is_plain(bytes))
    return append_json_string(out, is_clean_text(bytes) ? bytes : std::string_view{clean_text(bytes)});
  out += '"';
  out += bytes;
  out += '"';
}

void append_value(std::string& out, const Value& value) {
  switch (value.kind()) {
    case ValueKind::null:
    case ValueKind::absent: out += "null"; return;
    case ValueKind::boolean:
    case ValueKind::integer: return append_text(out, value);
    case ValueKind::real: return append_real(out, value);
    case ValueKind::numeric:
    case ValueKind::text: return append_string(out, value.as_bytes());
    case ValueKind::json: return append_document(out, value.as_bytes());
    case ValueKind::bytes:
      out += '"';
      append_base64(out, value.as_bytes());
      out += '"';
      return;
    case ValueKind::date:
    case ValueKind::timestamp:
    case ValueKind::timestamptz:
      out += '"';
      append_text(out, value);
      out += '"';
  }
}

void append_array(std::string& out, std::string_view text, Type element,
                  const std::function<void(const Value&)>& append_element) {
  using Step = ArrayReader::Step;
  ArrayReader reader(text, element);
  for (Step last = Step::open, step = reader.next(); step != Step::done; last = step, step = reader.next()) {
    if (last != Step::open && step != Step::close) out += ',';
    if (step == Step::element) {
      append_element(reader.element());
    } else {
      out += step == Step::open ? '[' : ']';
    }
  }
}

}  // namespace rowtide::formats

#include "pgoutput/number_text.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/text.hpp"

namespace rowtide::pgoutput {
namespace {

/// A finite number that is not negative, as `1.25e+07`.
class Scientific {
 public:
  explicit Scientific(std::floating_point auto number, auto... precision) {
    const auto written =
        std::to_chars(buffer_.begin(), buffer_.end(), number, std::chars_format::scientific, precision...);
    size_ = static_cast<std::size_t>(written.ptr - buffer_.begin());
  }

  [[nodiscard]] std::string_view text() const { return {buffer_.data(), size_}; }
  [[nodiscard]] char first_digit() const { return buffer_[0]; }
  [[nodiscard]] std::string_view more_digits() const {
    return buffer_[1] == '.' ? text().substr(2, text().find('e') - 2) : "";
  }
  [[nodiscard]] int exponent() const {
    const std::string_view power = text().substr(text().find('e') + 1);
    return parse_number<int>(power.substr(power.starts_with('+') ? 1 : 0)).value_or(0);
  }

  /// Whether it is a whole number that lies exactly between two neighbours with `bits` significant bits.
  [[nodiscard]] bool is_halfway(int bits) const {
    int tens = exponent() - static_cast<int>(more_digits().size());
    auto odd_part = static_cast<std::uint64_t>(first_digit() - '0');
    if (tens < 0 || odd_part == 0) return false;
    for (const char digit : more_digits()) odd_part = (odd_part * 10) + static_cast<std::uint64_t>(digit - '0');
    odd_part >>= std::countr_zero(odd_part);
    const std::uint64_t lowest = std::uint64_t{1} << bits;
    for (; tens > 0 && odd_part < 2 * lowest; --tens) odd_part *= 5;
    return odd_part >= lowest && odd_part < 2 * lowest;
  }

 private:
  std::array<char, 32> buffer_{};
  std::size_t size_ = 0;
};

/// The shortest digits, except that PostgreSQL avoids any that read back only thanks to the rule for ties.
template <std::floating_point Float>
Scientific shortest(Float number) {
  constexpr int bits = std::numeric_limits<Float>::digits;
  Scientific digits(number);
  if (!digits.is_halfway(bits)) return digits;
  for (auto precision = static_cast<int>(digits.more_digits().size());; ++precision) {
    digits = Scientific(number, precision);
    if (parse_number<Float>(digits.text()) == number && !digits.is_halfway(bits)) return digits;
  }
}

template <std::floating_point Float>
void append_shortest(std::string& out, Float number) {
  if (std::isnan(number)) {
    out += "NaN";
    return;
  }
  if (std::signbit(number)) out += '-';
  if (std::isinf(number)) {
    out += "Infinity";
    return;
  }
  const Scientific digits = shortest(std::abs(number));
  const int exponent = digits.exponent();
  const std::string_view more = digits.more_digits();
  const auto places = static_cast<std::size_t>(std::abs(exponent));
  if (exponent < -4 || exponent >= std::numeric_limits<Float>::digits10) {
    out += digits.text();
  } else if (exponent < 0) {
    out.append("0.").append(places - 1, '0').append(1, digits.first_digit()).append(more);
  } else if (places < more.size()) {
    out.append(1, digits.first_digit()).append(more, 0, places).append(".").append(more, places);
  } else {
    out.append(1, digits.first_digit()).append(more).append(places - more.size(), '0');
  }
}

enum class Sign : std::uint16_t { plus = 0, minus = 0x4000, nan = 0xC000, infinity = 0xD000, minus_infinity = 0xF000 };

/// A numeric's digits come in groups of four. Groups of zeros at either end are left out.
class Groups {
 public:
  static constexpr std::size_t width = 4;

  explicit Groups(std::string_view bytes) : bytes_(bytes) {}

  void append(std::string& out, int index) const {
    const std::size_t offset = static_cast<std::size_t>(index) * sizeof(std::uint16_t);
    int group = index >= 0 && offset < bytes_.size() ? ByteReader(bytes_.substr(offset)).take_int<std::uint16_t>() : 0;
    std::array<char, width> digits{};
    for (std::size_t place = width; place > 0; --place, group /= 10) {
      digits[place - 1] = static_cast<char>('0' + (group % 10));
    }
    if (group != 0) fail(ErrorKind::malformed, "a numeric has a group of digits above 9999");
    out.append(digits.data(), width);
  }

 private:
  std::string_view bytes_;
};

void append_digits(std::string& out, const Groups& groups, int weight, std::size_t scale) {
  const std::size_t start = out.size();
  for (int index = std::min(weight, 0); index <= weight; ++index) groups.append(out, weight < 0 ? -1 : index);
  out.erase(start, std::min(out.find_first_not_of('0', start), out.size() - 1) - start);
  if (scale == 0) return;
  out += '.';
  const std::size_t end = out.size() + scale;
  for (int index = weight + 1; out.size() < end; ++index) groups.append(out, index);
  out.resize(end);
}

}  // namespace

void append_float(std::string& out, float number) { append_shortest(out, number); }
void append_float(std::string& out, double number) { append_shortest(out, number); }

void append_numeric(std::string& out, std::string_view bytes) {
  constexpr std::size_t largest_scale = 0x3FFF;
  ByteReader in(bytes);
  const std::size_t group_count = in.take_int<std::uint16_t>();
  const int weight = in.take_int<std::int16_t>();
  const Sign sign{in.take_int<std::uint16_t>()};
  const std::size_t scale = in.take_int<std::uint16_t>();
  if (in.rest().size() != group_count * sizeof(std::uint16_t) || scale > largest_scale) {
    fail(ErrorKind::malformed, "a numeric has a wrong length or scale");
  }
  if (sign == Sign::minus || sign == Sign::minus_infinity) out += '-';
  if (sign == Sign::plus || sign == Sign::minus) {
    append_digits(out, Groups(in.rest()), weight, scale);
  } else if (sign == Sign::infinity || sign == Sign::minus_infinity) {
    out += "Infinity";
  } else if (sign == Sign::nan) {
    out += "NaN";
  } else {
    fail(ErrorKind::malformed, "a numeric has an unknown sign");
  }
}

}  // namespace rowtide::pgoutput

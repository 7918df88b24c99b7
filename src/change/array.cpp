#include "rowtide/array.hpp"

#include <algorithm>

#include "change/fail.hpp"
#include "change/postgres_text.hpp"

namespace rowtide {
namespace {

constexpr int most_dimensions = 6;

void require(bool condition) {
  if (!condition) fail(ErrorKind::malformed, "the text is not that of an array");
}

std::string_view without_bounds(std::string_view text) {
  return text.starts_with('[') ? text.substr(text.find('=') + 1) : text;
}

}  // namespace

ArrayReader::ArrayReader(std::string_view text, Type element) : rest_(without_bounds(text)), type_(element) {}

ArrayReader::Step ArrayReader::next() {
  const bool after_item = last_ != Step::open;
  if (after_item && depth_ == 0) {
    require(rest_.empty());
    return Step::done;
  }
  if (depth_ > 0 && rest_.starts_with('}')) {
    rest_.remove_prefix(1);
    --depth_;
    return last_ = Step::close;
  }
  if (after_item) {
    require(rest_.starts_with(','));
    rest_.remove_prefix(1);
  }
  if (rest_.starts_with('{')) {
    require(depth_ < most_dimensions);
    rest_.remove_prefix(1);
    ++depth_;
    return last_ = Step::open;
  }
  require(depth_ > 0);
  if (rest_.starts_with('"')) {
    element_ = read_postgres_text(type_, take_quoted(), scratch_);
  } else {
    const std::string_view word{rest_.begin(),
                                std::ranges::find_if(rest_, [](char at) { return at == ',' || at == '}'; })};
    require(!word.empty());
    rest_.remove_prefix(word.size());
    element_ = word == "NULL" ? Value{} : read_postgres_text(type_, word, scratch_);
  }
  return last_ = Step::element;
}

std::string_view ArrayReader::take_quoted() {
  unquoted_.clear();
  std::size_t at = 1;
  for (; at < rest_.size() && rest_[at] != '"'; ++at) {
    if (rest_[at] == '\\' && at + 1 < rest_.size()) ++at;
    unquoted_ += rest_[at];
  }
  require(at < rest_.size());
  rest_.remove_prefix(at + 1);
  return unquoted_;
}

}  // namespace rowtide

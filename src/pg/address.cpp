#include "pg/address.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <memory>

#include "change/fail.hpp"

namespace rowtide::pg {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_url(std::string_view text) { return text.starts_with("postgres://") || text.starts_with("postgresql://"); }

std::string without_pool_options(std::string text) {
  const std::string_view separators = is_url(text) ? "?&" : " ";
  for (auto at = text.find("pool_"); at != npos; at = text.find("pool_", at)) {
    const auto end = text.find(separators.back(), at);
    if ((at == 0 || separators.contains(text[at - 1])) && text.find('=', at) < end) {
      text.erase(at, end == npos ? npos : end - at + 1);
    } else {
      ++at;
    }
  }
  return text;
}

/// libpq would take the rest of such a password for a host or a database, and its errors would print that.
bool has_stray_at_sign(std::string_view url) {
  url.remove_prefix(url.find("//") + 2);
  const auto slash = url.find('/');
  const auto first = url.find('@');
  const auto stray = first < slash ? url.find('@', first + 1) : first;
  return stray < url.find('?', first < slash ? first : 0);
}

}  // namespace

Address::Address(const std::string& text) {
  // libpq's own explanation quotes the input, password included.
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(without_pool_options(text).c_str(), nullptr), &PQconninfoFree);
  if (!parsed || (is_url(text) && has_stray_at_sign(text))) {
    fail(ErrorKind::usage,
         "the PostgreSQL address is malformed, or has an option that libpq does not know. Write it as "
         "postgres://USER@HOST/DATABASE?option=value, and percent-encode any @, /, % or space in a password");
  }
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) options_[option->keyword] = option->val;
  }
}

bool Address::resembles(std::string_view text) {
  const auto equals = text.find('=');
  const auto in_keyword = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || letter == '_' || letter == ' ';
  };
  return is_url(text) || (equals != npos && std::ranges::all_of(text.substr(0, equals), in_keyword));
}

}  // namespace rowtide::pg

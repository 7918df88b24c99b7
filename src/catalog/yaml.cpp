#include "catalog/yaml.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/file.hpp"
#include "change/text.hpp"

namespace rowtide {
namespace {

constexpr std::size_t largest_file = 16 * mebibyte;
/// `<<: *base` brings in the keys of another map. yaml-cpp leaves that to its caller.
constexpr std::string_view merge_key = "<<";
/// Nested merge keys can otherwise expand exponentially.
constexpr int max_merge_count = 100;
constexpr std::string_view quoted_tag = "!";

}  // namespace

Yaml::Yaml(const YAML::Node& node, std::string file_name, std::string path, int line)
    : node_(node), present_(!node.IsNull()), file_name_(std::move(file_name)), path_(std::move(path)), line_(line) {}

Yaml Yaml::parse(const std::string& text, std::string file_name) {
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) {
      fail(ErrorKind::usage, "{} line {}: a second YAML document starts here. Remove the --- before it", file_name,
           documents[1].Mark().line + 1);
    }
    return {documents.empty() ? YAML::Node() : documents.front(), std::move(file_name), "", 1};
  } catch (const YAML::Exception& error) {
    fail(ErrorKind::usage,
         "{} line {}: this is not valid YAML ({}). Check the quotes and brackets, and indent with spaces", file_name,
         error.mark.line + 1, error.msg);
  }
}

Yaml Yaml::load(const std::filesystem::path& file) {
  const auto opened = std::filesystem::is_directory(file) ? std::nullopt : File::try_open(file, O_RDONLY);
  if (!opened) {
    fail(ErrorKind::usage, "cannot read {}: {}. Check the path", file.string(),
         std::filesystem::is_directory(file) ? "it is a folder" : system_reason());
  }
  const std::string text = opened->read_up_to(largest_file + 1);
  if (text.size() > largest_file || text.starts_with("SQLite format")) {
    fail(ErrorKind::usage, "{} is a database, or over 16 MB, where a YAML file is expected. Check the path",
         file.string());
  }
  return parse(text, file.string());
}

bool Yaml::is_map() const { return node_.IsMap(); }

bool Yaml::is_list() const { return node_.IsSequence(); }

std::string Yaml::path_to(std::string_view key) const {
  return fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key);
}

Yaml Yaml::operator[](std::string_view key) const {
  for (const auto& [name, value] : members()) {
    if (name == key) return value;
  }
  return {YAML::Node(), file_name_, path_to(key), line_};
}

std::vector<std::pair<std::string, Yaml>> Yaml::members() const {
  int merge_count = 0;
  return collect_members(merge_count);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than max_merge_count.
std::vector<std::pair<std::string, Yaml>> Yaml::collect_members(int& merge_count) const {
  if (present_ && !is_map()) reject("expected `key: value` pairs");
  std::vector<std::pair<std::string, Yaml>> found;
  std::set<std::string> seen;
  std::vector<Yaml> merged;
  for (const auto& member : node_) {
    const std::string key = member.first.IsNull() ? "null" : member.first.Scalar();
    const Yaml value(member.second, file_name_, path_to(key), member.first.Mark().line + 1);
    if (!seen.insert(key).second) value.reject("this key is given twice. Merge the two");
    if (key != merge_key || member.first.Tag() == quoted_tag) {
      found.emplace_back(key, value);
    } else {
      merged = value.is_list() ? value.items() : std::vector{value};
    }
  }
  for (const Yaml& base : merged) {
    // Looking back only also rules out a map that merges itself.
    if (base.node_.Mark().pos >= node_.Mark().pos) base.reject("expected an alias of an earlier map, such as *base");
    if (++merge_count > max_merge_count) {
      fail(ErrorKind::usage, "{} line {}: a map merges more than {} others through nested `<<` keys. Merge fewer",
           file_name_, base.line_, max_merge_count);
    }
    for (const auto& [key, value] : base.collect_members(merge_count)) {
      if (seen.insert(key).second) found.emplace_back(key, Yaml(value.node_, file_name_, path_to(key), value.line_));
    }
  }
  return found;
}

void Yaml::allow_keys(std::initializer_list<std::string_view> keys, std::span<const std::string_view> more) const {
  std::vector<std::string_view> known(keys);
  known.insert(known.end(), more.begin(), more.end());
  for (const auto& [name, value] : members()) {
    if (std::ranges::find(known, name) == known.end()) {
      value.reject(fmt::format("unknown key. The keys here are {}", fmt::join(known, ", ")));
    }
  }
}

std::vector<Yaml> Yaml::items() const {
  if (present_ && !is_list()) reject("expected a list");
  std::vector<Yaml> found;
  for (const YAML::Node& item : node_)
    found.push_back({item, file_name_, path_, std::max(line_, item.Mark().line + 1)});
  return found;
}

std::string Yaml::text() const {
  if (!present_) reject("a value is required");
  if (!node_.IsScalar()) reject("expected a single value; put it in quotes if it starts with { or [");
  if (!is_clean_text(node_.Scalar())) reject("this is not UTF-8 text. Save the file as UTF-8");
  return node_.Scalar();
}

std::vector<std::string> Yaml::texts() const {
  if (node_.IsScalar()) {
    // Taken for one name, `a, b` would match nothing, and an exclusion would let both columns through.
    if (text().contains(',')) reject(fmt::format("write a list in brackets: [{}]", text()));
    return {text()};
  }
  std::vector<std::string> found;
  for (const Yaml& item : items()) found.push_back(item.text());
  return found;
}

bool Yaml::flag_or(bool fallback) const {
  if (present_ && !YAML::convert<bool>::decode(node_, fallback)) reject("expected true or false");
  return fallback;
}

std::size_t Yaml::index_in(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, text());
  if (found == names.end()) reject(fmt::format("`{}` is not one of {}", text(), fmt::join(names, ", ")));
  return static_cast<std::size_t>(found - names.begin());
}

void Yaml::reject(std::string_view problem) const {
  fail(ErrorKind::usage, "{} line {}: {}{}{}", file_name_, line_, path_, path_.empty() ? "" : ": ", problem);
}

std::string yaml_scalar(std::string_view text) {
  if (text == merge_key) return fmt::format("'{}'", text);
  const std::string list = yaml_list({std::string(text)});
  return list.substr(1, list.size() - 2);
}

std::string yaml_list(const std::vector<std::string>& items) {
  YAML::Emitter out;
  out << YAML::Flow << items;
  return out.c_str();
}

}  // namespace rowtide

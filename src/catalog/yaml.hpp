// Strict reading of YAML: every error has a file and a line.
#pragma once

#include <yaml-cpp/node/impl.h>
#include <yaml-cpp/node/node.h>

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rowtide {

class Yaml {
 public:
  static Yaml parse(const std::string& text, std::string file_name);
  static Yaml load(const std::filesystem::path& file);

  /// False for a key that is missing or has no value.
  explicit operator bool() const { return present_; }
  Yaml operator[](std::string_view key) const;
  [[nodiscard]] bool is_map() const;
  [[nodiscard]] bool is_list() const;

  /// In the file's order, then those that `<<` merges in. A repeated key is an error.
  [[nodiscard]] std::vector<std::pair<std::string, Yaml>> members() const;
  /// Any other key is an error.
  void allow_keys(std::initializer_list<std::string_view> keys, std::span<const std::string_view> more = {}) const;
  [[nodiscard]] std::vector<Yaml> items() const;

  /// An error if missing.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string text_or(std::string_view fallback) const {
    return present_ ? text() : std::string(fallback);
  }
  /// A list, or one item on its own.
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] bool flag_or(bool fallback) const;

  /// The enumerator whose name is at the same place in `names`.
  template <typename Enum>
  [[nodiscard]] Enum one_of(std::span<const std::string_view> names) const {
    return static_cast<Enum>(index_in(names));
  }

  [[noreturn]] void reject(std::string_view problem) const;

 private:
  Yaml(const YAML::Node& node, std::string file_name, std::string path, int line);
  [[nodiscard]] std::size_t index_in(std::span<const std::string_view> names) const;
  std::vector<std::pair<std::string, Yaml>> collect_members(int& merge_count) const;
  [[nodiscard]] std::string path_to(std::string_view key) const;

  // Constant, because assigning to a YAML::Node changes the document.
  const YAML::Node node_;  // NOLINT(*-avoid-const-or-ref-data-members)
  bool present_;
  std::string file_name_;
  std::string path_;
  int line_;
};

/// `text` as YAML that reads back as that text.
std::string yaml_scalar(std::string_view text);
/// `[a, b]`
std::string yaml_list(const std::vector<std::string>& items);

}  // namespace rowtide

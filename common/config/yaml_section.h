#pragma once

#include <yaml-cpp/yaml.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rasterfeed {

/// Parses one YAML document within the limits of size and nesting.
YAML::Node parse_yaml(std::string_view text, std::string_view file);

using YamlEntries = std::vector<std::pair<std::string, YAML::Node>>;

/// A mapping's entries with those that it merges, the strongest first. Any other node has none.
YamlEntries entries_of(const YAML::Node& map, std::string_view file);

/// The value that counts for `key`, or null.
const YAML::Node* lookup(const YamlEntries& entries, std::string_view key);

/// The entry of `known` that `word` most likely misspells, if any.
std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> known);

/// A value together with what an error must say about its place.
class YamlValue {
 public:
  YamlValue(const YAML::Node& node, std::string file, std::string key)
      : node_(node), file_(std::move(file)), key_(std::move(key)) {}

  double number() const;
  int integer() const;  ///< 10.0 counts as 10.
  bool boolean() const;
  std::string text() const;
  bool is_list() const { return node_.IsSequence(); }
  std::vector<YamlValue> list() const;
  std::array<YamlValue, 2> pair() const;
  bool is_mapping() const { return node_.IsMap(); }
  /// Keys and values, in the order written.
  std::vector<std::pair<YamlValue, YamlValue>> mapping() const;

  [[noreturn]] void refuse(std::string_view wanted) const;

 private:
  friend class YamlSection;

  YAML::Node node_;
  std::string file_;
  std::string key_;
};

/// The place of a name among those that are allowed.
std::size_t position_among(const YamlValue& value, std::span<const std::string_view> names);

/// A section. It notes the keys that were asked for, so that it can tell misspelt ones from foreign ones.
class YamlSection {
 public:
  YamlSection(const YAML::Node& root, std::string file, std::string name);
  /// A section within another.
  explicit YamlSection(const YamlValue& mapping);

  std::optional<YamlValue> find(const std::string& key);
  YamlValue require(const std::string& key, std::string_view example);

  /// Refuses a near miss of a key that is absent, because that key's default would apply in silence.
  void refuse_near_misses(std::span<const std::string> unused_keys) const;
  /// Refuses every key that was not asked for.
  void refuse_others() const;

 private:
  std::string file_;
  std::string name_;
  bool is_listed_ = false;  ///< Whether config_keys has its keys.
  YamlEntries entries_;
  std::vector<std::string> asked_;
  std::vector<std::string> absent_;
};

}  // namespace rasterfeed
